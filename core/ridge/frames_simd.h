/* The parts of ridge regression that touch every frame. */
#pragma once

#include "core/ridge/gram.h"
#include "core/simd/isa.h"

struct frames_kernels {
    /* Widens `count` frames into rows of [features | targets], laid out as those of `gram`. */
    void (*widen)(const struct gram *gram, const float *features, const float *targets,
                  size_t count, double *rows);
    /* Takes the rows' own mean from each, moves gram->mean, and appends the row whose outer product
     * accounts for that move. */
    void (*centre)(struct gram *gram, double *rows, size_t count);
    void (*add_target_squares)(struct gram *gram, const double *rows, size_t count);
    void (*apply)(const struct linear_map *map, const float *features, size_t count,
                  float *outputs);
};

SIMD_DECLARE(struct frames_kernels, frames_kernels);
