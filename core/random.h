/* Counter-based random numbers (Philox): draw n of a stream depends on nothing but the stream and
 * n, so any stretch can be had in any order. */
#pragma once

#include "core/basics.h"
#include "core/simd/isa.h"

struct random {
    uint64_t seed;
    uint64_t stream;
};

/* Streams with different purposes ("mask", "noise") are independent. */
struct random random_stream(uint64_t seed, const char *purpose);
/* One of a family of independent streams: for each network, each redraw, each generation. */
struct random random_fork(struct random parent, uint64_t index);

/* Each writes draws first .. first + count - 1. Use one of the three on any one stream. */
REALTIME void random_words(struct random stream, uint64_t first, size_t count, uint32_t *out);
/* Uniform on (-1, 1). */
REALTIME void random_uniform(struct random stream, uint64_t first, size_t count, float *out);
/* Mean 0, variance 1. */
REALTIME void random_normal(struct random stream, uint64_t first, size_t count, float *out);

/* Draws are made in groups, anchored at multiples of this. */
#define RANDOM_GROUP 64

/* Each fills RANDOM_GROUP items of four bytes. */
typedef void random_group_fn(struct random stream, uint64_t group, void *out);

struct random_kernels {
    random_group_fn *words, *uniform, *normal;
};

SIMD_DECLARE(struct random_kernels, random_kernels);
