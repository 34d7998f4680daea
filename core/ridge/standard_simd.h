/* Kept frames X as Z = (X - mean) scale, which is made a part at a time and never held whole. */
#pragma once

#include "core/ridge/sums.h"

struct standard {
    const struct sums_shape *shape;
    bool scaled; /* if not, the scales are 1 */
    size_t count;
    const struct kept_row **rows;  /* [count] */
    double *mean, *scale, *spread; /* [features]; the last is the sum of squares about the first */
};

struct standard_kernels {
    /* Finds those three. */
    void (*survey)(const struct standard *z);
    /* Adds Z Z' to the upper triangle of `sum`, in float32 if `paired` (see struct product). */
    void (*add_products)(const struct standard *z, const struct augmented *sum, bool paired);
    /* Sets the weights on X that give Z Z' a, and takes their mean output from the intercepts.
     * `a` is [count][sides]. */
    void (*weigh)(const struct standard *z, const double *a, size_t sides, struct linear_map *map);
};

SIMD_DECLARE(struct standard_kernels, standard_kernels);
