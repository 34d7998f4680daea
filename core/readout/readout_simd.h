#pragma once

#include "core/readout/moments.h"
#include "core/simd/isa.h"

struct readout_kernels {
    /* Of at least one pair, and few enough for plain sums to stay accurate. */
    struct moments (*measure)(const float *outputs, const float *targets, size_t count);
    /* The largest magnitude; NAN if there is one. */
    float (*peak)(const float *values, size_t count);
};

SIMD_DECLARE(struct readout_kernels, readout_kernels);
