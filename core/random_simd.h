#pragma once

#include "core/random.h"
#include "core/simd/isa.h"

/* Draws are made in groups, anchored at multiples of this. */
#define RANDOM_GROUP 64

/* Each fills RANDOM_GROUP items of four bytes. */
typedef void random_group_fn(struct random stream, uint64_t group, void *out);

struct random_kernels {
    random_group_fn *words, *uniform, *normal;
};

SIMD_DECLARE(struct random_kernels, random_kernels);
