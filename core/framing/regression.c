#include "core/framing/regression.h"

#include <math.h>
#include <string.h>

#define FIT_RIDGE 1e-7

double mean_of(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

double memory_of(const float *values, size_t count)
{
    const double mean = mean_of(values, count);
    double squares = 0, products = 0;
    for (size_t i = 1; i < count; i++) {
        squares += (values[i] - mean) * (values[i] - mean);
        products += (values[i] - mean) * (values[i - 1] - mean);
    }
    return products > 0 && squares > 0 ? products / squares : 0;
}

/* By gram = L D L', where L has a unit diagonal. */
void solve_normal_equations(const double *gram, size_t stride, size_t unknowns, double ridge,
                            double *b)
{
    double lower[MAX_UNKNOWNS][MAX_UNKNOWNS], inverse[MAX_UNKNOWNS];
    for (size_t i = 0; i < unknowns; i++) {
        double scaled[MAX_UNKNOWNS], pivot = gram[i * stride + i] * (1 + ridge);
        for (size_t j = 0; j < i; j++) {
            scaled[j] = gram[i * stride + j];
            for (size_t k = 0; k < j; k++)
                scaled[j] -= scaled[k] * lower[j][k];
            lower[i][j] = scaled[j] * inverse[j];
            pivot -= scaled[j] * lower[i][j];
            b[i] -= lower[i][j] * b[j];
        }
        inverse[i] = pivot > 0 ? 1 / pivot : 0;
    }
    for (size_t i = unknowns; i-- > 0;) {
        b[i] *= inverse[i];
        for (size_t j = i + 1; j < unknowns; j++)
            b[i] -= lower[j][i] * b[j];
    }
}

double moments_fit(const struct product_sums *moments, size_t terms, size_t target, double *model)
{
    const double *products = moments->sums[target];
    memcpy(model, products, terms * sizeof *model);
    solve_normal_equations(moments->sums[0], MOMENT_TERMS, terms, FIT_RIDGE, model);
    double left = products[target];
    for (size_t i = 0; i < terms; i++)
        left -= model[i] * products[i];
    return left;
}

void least_squares_add(struct least_squares *problem, const double *terms, double target)
{
    for (size_t i = 0; i < problem->unknowns; i++) {
        for (size_t j = 0; j <= i; j++)
            problem->gram[i][j] += terms[i] * terms[j];
        problem->products[i] += terms[i] * target;
    }
    problem->squares += target * target;
}

double least_squares_solve(const struct least_squares *problem, size_t unknowns, double *model)
{
    memcpy(model, problem->products, unknowns * sizeof *model);
    solve_normal_equations(problem->gram[0], FEW_UNKNOWNS, unknowns, 1e-10, model);
    double left = problem->squares;
    for (size_t i = 0; i < unknowns; i++)
        left -= model[i] * problem->products[i];
    return fmax(left, 0);
}

/* Of two polynomials, over the inputs whose mean powers are given. */
static double inner_product(const double *a, const double *b, const double *powers)
{
    double sum = 0;
    for (size_t i = 0; i <= DEGREE; i++) {
        for (size_t j = 0; j <= DEGREE; j++)
            sum += a[i] * b[j] * powers[i + j];
    }
    return sum;
}

/* By Gram and Schmidt. An input with few levels has few polynomials, and the rest stay 0. */
void basis_fit(struct polynomial basis[DEGREE], const float *inputs, size_t count)
{
    float low = inputs[0], high = inputs[0];
    for (size_t i = 0; i < count; i++) {
        low = inputs[i] < low ? inputs[i] : low;
        high = inputs[i] > high ? inputs[i] : high;
    }
    const struct polynomial zero = {(low + high) / 2, high > low ? 2 / (high - low) : 0};
    double powers[2 * DEGREE + 1] = {0}, rows[DEGREE + 1][DEGREE + 1] = {{1}};
    for (size_t i = 0; i < count; i++) {
        double power = 1 / (double)count;
        for (size_t p = 0; p <= 2 * DEGREE; p++) {
            powers[p] += power;
            power *= polynomial_argument(&zero, inputs[i]);
        }
    }
    for (size_t k = 1; k <= DEGREE; k++) {
        rows[k][k] = 1;
        for (size_t earlier = 0; earlier < k; earlier++) {
            const double share = inner_product(rows[k], rows[earlier], powers);
            for (size_t p = 0; p <= DEGREE; p++)
                rows[k][p] -= share * rows[earlier][p];
        }
        const double norm = inner_product(rows[k], rows[k], powers);
        basis[k - 1] = zero;
        for (size_t p = 0; p <= DEGREE; p++) {
            rows[k][p] = norm > 1e-6 * powers[2 * k] ? rows[k][p] / sqrt(norm) : 0;
            basis[k - 1].coefficients[p] = (float)rows[k][p];
        }
    }
}
