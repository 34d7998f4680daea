/* Least squares on a handful of terms, small enough for the real-time path. */
#pragma once

#include "core/framing/framing_simd.h"

#define MAX_UNKNOWNS 48
#define FEW_UNKNOWNS 10
#define DEGREE 4 /* of the polynomials that stand for a bench's nonlinearity */

REALTIME double mean_of(const float *values, size_t count);
/* The correlation of each value with the one before, or 0 if that is negative. */
REALTIME double memory_of(const float *values, size_t count);

/* Solves (gram + ridge diag(gram)) x = b in the place of b, reading the lower triangle. An unknown
 * that nothing bears on is 0. */
REALTIME void solve_normal_equations(const double *gram, size_t stride, size_t unknowns,
                                     double ridge, double *b);

/* Sums of products, for the kernel that adds to them once a frame. */
struct product_sums {
    double sums[MOMENT_TERMS][MOMENT_TERMS];
};

/* Fits term `target` to the first `terms`, and returns the sum of squares that is left. */
REALTIME double moments_fit(const struct product_sums *moments, size_t terms, size_t target,
                            double *model);

struct least_squares {
    size_t unknowns;
    double gram[FEW_UNKNOWNS][FEW_UNKNOWNS], products[FEW_UNKNOWNS], squares;
};

REALTIME void least_squares_add(struct least_squares *problem, const double *terms, double target);
/* Fits the first `unknowns` terms, and returns the sum of squares that is left. */
REALTIME double least_squares_solve(const struct least_squares *problem, size_t unknowns,
                                    double *model);

/* Of the input, scaled to [-1, 1]. Beyond that range only its linear term goes on. */
struct polynomial {
    float middle, scale;
    float coefficients[DEGREE + 1];
};

static inline float polynomial_argument(const struct polynomial *polynomial, float input)
{
    return (input - polynomial->middle) * polynomial->scale;
}

static inline float polynomial_at(const struct polynomial *polynomial, float input)
{
    const float *c = polynomial->coefficients, x = polynomial_argument(polynomial, input);
    const float within = x < -1 ? -1 : x > 1 ? 1 : x;
    return c[0] + c[1] * x + within * within * (c[2] + within * (c[3] + within * c[4]));
}

/* Polynomials of degree 1 and up, with no mean, a unit variance and no correlation over `inputs`.
 */
REALTIME void basis_fit(struct polynomial basis[DEGREE], const float *inputs, size_t count);
