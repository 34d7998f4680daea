/* LMS as an FPGA computes it: every number has 16 bits, FIXED_POINT_BITS of them after the point.
 * Each product is rounded to nearest, with halves going up, and each result saturates. */
#pragma once

#include "core/rules/rule.h"
#include "core/simd/isa.h"

#define FIXED_ONE (1 << FIXED_POINT_BITS)

struct fixed_state {
    size_t features, targets;
    int16_t constant;    /* FIXED_ONE with an intercept, or 0 */
    int16_t *weights;    /* [targets][row_stride(features)] */
    int16_t *intercepts; /* [targets] */
    int16_t *frame;      /* scratch */
};

struct fixed_kernels {
    /* A step of 0 only predicts. */
    void (*run)(const struct fixed_state *state, const struct batch *batch, int16_t step);
};

SIMD_DECLARE(struct fixed_kernels, fixed_kernels);

/* Ties go to the even neighbour: adding 1.5 * 2^23 leaves a float no bits for a fraction. */
static inline int16_t fixed_from_real(float value)
{
    const float rounder = 0x1.8p23F, scaled = value * FIXED_ONE;
    const float low = scaled > INT16_MIN ? scaled : INT16_MIN;
    return (int16_t)((low < INT16_MAX ? low : INT16_MAX) + rounder - rounder);
}
