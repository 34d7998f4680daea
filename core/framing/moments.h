/* Least squares on a handful of terms, small enough for the real-time path. */
#pragma once

#include "core/framing/framing_simd.h"

#define MAX_UNKNOWNS 32

/* Sums of products. The first terms explain the last. */
struct moments {
    double sums[MOMENT_TERMS][MOMENT_TERMS];
};

/* Solves (gram + ridge diag(gram)) x = b in the place of b. An unknown that nothing bears on is 0.
 */
REALTIME void solve_normal_equations(const double *gram, size_t stride, size_t unknowns,
                                     double ridge, double *b);
