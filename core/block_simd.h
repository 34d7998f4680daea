#pragma once

#include "core/block.h"
#include "core/simd/isa.h"

struct block_kernels {
    void (*flag_invalid)(struct block *block);
};

SIMD_DECLARE(struct block_kernels, block_kernels);
