#include "core/framing/moments.h"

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
