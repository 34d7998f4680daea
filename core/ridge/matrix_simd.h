/* Dense float64 algebra on upper triangles. These are our own because the real-time path may not
 * call BLAS, and because BLAS's results depend on its threads. Every size and stride is a multiple
 * of MATRIX_TILE, but for the depth of a product. */
#pragma once

#include "core/jobs.h"
#include "core/simd/isa.h"

#define MATRIX_TILE 8
/* A product is at its fastest from this depth on. */
#define MATRIX_DEPTH 128

/* c[i][j] += sign sum over k of a[i a_row + k a_step] b[k][j] */
struct product {
    size_t rows, columns, depth;
    bool upper; /* skip the tiles below the diagonal */
    double sign;
    const double *a;
    size_t a_row, a_step;
    const double *b;
    size_t b_stride;
    double *c;
    size_t c_stride;
    /* Each element of a and b is two floats, for two steps of the sum. That is twice as quick, and
     * rounds as float32 does within each MATRIX_DEPTH of them. `a_row` must be 1. */
    bool paired;
};

struct product_kernels {
    void (*multiply)(const struct product *product, const struct jobs *jobs);
};

SIMD_DECLARE(struct product_kernels, product_kernels);

/* [A | B]: the upper triangle of a symmetric A, with right-hand sides B beside it. */
struct augmented {
    size_t size, sides, stride;
    double *values;          /* [size][stride]; what lies below the diagonal means nothing */
    const struct jobs *jobs; /* optional: to share the work on it */
};

/* With no values yet. Rows are an odd number of cache lines, so that a column spreads over all the
 * cache's sets. */
static inline struct augmented augmented_layout(size_t size, size_t sides, const struct jobs *jobs)
{
    size = round_up(size, MATRIX_TILE);
    sides = round_up(sides, MATRIX_TILE);
    return (struct augmented){size, sides, (size + sides) | MATRIX_TILE, NULL, jobs};
}

struct matrix_kernels {
    /* [A | B] += X' [X | Y], where `rows` is [count][stride] and holds [X | Y]. */
    void (*add_outer_products)(const struct augmented *sum, const double *rows, size_t count);
    /* out = first + sign second + scale v v' */
    void (*combine)(const struct augmented *out, const double *first, double sign,
                    const double *second, double scale, const double *v);
    /* Solves A W = B by Cholesky. W is [size][sides]. The factor takes the place of A, with
     * 1 / sqrt(pivot) on its diagonal. An unknown whose pivot is no more than its `least_pivot`
     * depends on the others, and is set to 0, as is that element. */
    void (*solve)(const struct augmented *system, const double *least_pivot, double *w);
    /* The same for other right-hand sides, which `w` holds, once the system has been solved. */
    void (*solve_again)(const struct augmented *system, double *w);
    /* For each side, adds w' A w - 2 w' b to `sums`. `scratch` is as large as `w`. */
    void (*add_quadratic_forms)(const struct augmented *system, const double *w, double *scratch,
                                double *sums);
};

SIMD_DECLARE(struct matrix_kernels, matrix_kernels);
