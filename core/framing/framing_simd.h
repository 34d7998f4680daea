#pragma once

#include "core/simd/isa.h"

struct framing_kernels {
    /* In place, on an array that is padded to whole vectors. */
    void (*sine)(float *values, size_t count);
    /* Rounds to multiples of `quantum`, unless that is 0, and clips to [-range, range]. */
    void (*quantise)(float *values, size_t count, float quantum, float range);
};

SIMD_DECLARE(struct framing_kernels, framing_kernels);
