/* Dense float64 algebra on upper triangles. These are our own because the real-time path may not
 * call BLAS, and because BLAS's results depend on its threads. Every size and stride is a multiple
 * of MATRIX_TILE, but for the depth of a product. */
#pragma once

#include "core/simd/isa.h"

#define MATRIX_TILE 8

/* [A | B]: the upper triangle of a symmetric A, with right-hand sides B beside it. */
struct augmented {
    size_t size, sides, stride;
    double *values; /* [size][stride]; what lies below the diagonal means nothing */
};

struct matrix_kernels {
    /* [A | B] += X' [X | Y], where `rows` is [count][stride] and holds [X | Y]. */
    void (*add_outer_products)(const struct augmented *sum, const double *rows, size_t count);
    /* out = first + sign second + scale v v' */
    void (*combine)(const struct augmented *out, const double *first, double sign,
                    const double *second, double scale, const double *v);
    /* Solves A W = B by Cholesky, destroying the system. W is [size][sides]. An unknown whose pivot
     * is no more than its `least_pivot` depends on the others, and is set to 0. */
    void (*solve)(const struct augmented *system, const double *least_pivot, double *w);
    /* For each side, adds w' A w - 2 w' b to `sums`. `scratch` is [MATRIX_TILE][sides]. */
    void (*add_quadratic_forms)(const struct augmented *system, const double *w, double *scratch,
                                double *sums);
};

SIMD_DECLARE(struct matrix_kernels, matrix_kernels);
