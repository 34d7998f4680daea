#pragma once

#include "core/block.h"
#include "core/simd/isa.h"

struct block_kernels {
    void (*flag_invalid)(struct block *block);
    bool (*round)(const struct stored_rows *rows, size_t first, size_t width, float *out,
                  size_t stride);
};

SIMD_DECLARE(struct block_kernels, block_kernels);
