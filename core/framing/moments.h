/* Least squares on a handful of terms, small enough for the real-time path. */
#pragma once

#include "core/framing/framing_simd.h"

#define MAX_UNKNOWNS 32

/* From this memory on, a series is smooth: other stretches of it may be much like any one. */
#define SMOOTH_MEMORY 0.475

REALTIME double mean_of(const float *values, size_t count);
/* The correlation of each value with the one before, or 0 if that is negative. */
REALTIME double memory_of(const float *values, size_t count);

/* Sums of products. The first terms explain the last. */
struct product_sums {
    double sums[MOMENT_TERMS][MOMENT_TERMS];
};

/* Fits term `target` to the first `terms`, and returns the sum of squares that is left. */
REALTIME double moments_fit(const struct product_sums *moments, size_t terms, size_t target,
                            double *model);

/* Solves (gram + ridge diag(gram)) x = b in the place of b. An unknown that nothing bears on is 0.
 */
REALTIME void solve_normal_equations(const double *gram, size_t stride, size_t unknowns,
                                     double ridge, double *b);
