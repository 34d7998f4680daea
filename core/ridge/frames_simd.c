#include "core/ridge/gram.h"

#include <math.h>

#include "core/block.h"
#include "core/simd/vector.h"

#define TILE_FRAMES (VECTOR_REGISTERS / 8)
#define TILE_TARGETS 4

static void widen(const struct gram *gram, const float *features, const float *targets,
                  size_t count, double *rows)
{
    const size_t size = gram->products.size, stride = gram->products.stride;
    const size_t feature_stride = row_stride(gram->features), target_count = gram->targets;
    for (size_t frame = 0; frame < count; frame++, rows += stride) {
        for (size_t i = 0; i < size; i += DOUBLE_LANES)
            vdouble_store(rows + i, vdouble_widen(features + frame * feature_stride + i));
        for (size_t i = 0; i < target_count; i++)
            rows[size + i] = targets[frame * target_count + i];
    }
}

/* Chan, Golub and LeVeque's pairwise update. A constant column comes out as exactly zero. */
static void centre(struct gram *gram, double *rows, size_t count)
{
    const size_t stride = gram->products.stride;
    const double share = (double)count / (double)(gram->count + count);
    const double weight = sqrt(share * (double)gram->count);
    for (size_t j = 0; j < gram->products.size + gram->products.sides; j += DOUBLE_LANES) {
        double *column = rows + j;
        vdouble mean = {0};
        for (size_t i = 0; i < count; i++)
            mean += vdouble_load(column + i * stride);
        mean /= (double)count;
        for (size_t i = 0; i < count; i++)
            vdouble_store(column + i * stride, vdouble_load(column + i * stride) - mean);
        const vdouble before = vdouble_load(gram->mean + j);
        vdouble_store(column + count * stride, (mean - before) * weight);
        vdouble_store(gram->mean + j, before + (mean - before) * share);
    }
}

static void add_target_squares(struct gram *gram, const double *rows, size_t count)
{
    const struct augmented *layout = &gram->products;
    for (size_t j = 0; j < layout->sides; j += DOUBLE_LANES) {
        vdouble sum = {0};
        for (size_t i = 0; i < count; i++) {
            const vdouble value = vdouble_load(rows + i * layout->stride + layout->size + j);
            sum = vdouble_fma(value, value, sum);
        }
        vdouble_store(gram->squares + j, vdouble_load(gram->squares + j) + sum);
    }
}

/* Each output is summed in the same order whatever the shape of its tile. */
ALWAYS_INLINE void apply_tile(const struct linear_map *map, const float *features,
                              const size_t frames, size_t first, const size_t targets,
                              float *outputs)
{
    const size_t stride = row_stride(map->features), size = map->features;
    const double *weights = map->weights + first * stride;
    vdouble sums[TILE_FRAMES][TILE_TARGETS] = {0};
    for (size_t i = 0; i < size; i += DOUBLE_LANES) {
#pragma GCC unroll 4
        for (size_t n = 0; n < frames; n++) {
            const vdouble x = vdouble_widen(features + n * stride + i);
#pragma GCC unroll 4
            for (size_t t = 0; t < targets; t++)
                sums[n][t] = vdouble_fma(vdouble_load(weights + t * stride + i), x, sums[n][t]);
        }
    }
#pragma GCC unroll 4
    for (size_t n = 0; n < frames; n++) {
#pragma GCC unroll 4
        for (size_t t = 0; t < targets; t++)
            outputs[n * map->targets + first + t] =
                (float)(vdouble_sum(sums[n][t]) + map->intercepts[first + t]);
    }
}

ALWAYS_INLINE void apply_frames(const struct linear_map *map, const float *features,
                                const size_t frames, float *outputs)
{
    size_t target = 0;
    for (; target + TILE_TARGETS <= map->targets; target += TILE_TARGETS)
        apply_tile(map, features, frames, target, TILE_TARGETS, outputs);
    for (; target < map->targets; target++)
        apply_tile(map, features, frames, target, 1, outputs);
}

static void apply(const struct linear_map *map, const float *features, size_t count, float *outputs)
{
    const size_t stride = row_stride(map->features);
    size_t n = 0;
    for (; n + TILE_FRAMES <= count; n += TILE_FRAMES)
        apply_frames(map, features + n * stride, TILE_FRAMES, outputs + n * map->targets);
    for (; n < count; n++)
        apply_frames(map, features + n * stride, 1, outputs + n * map->targets);
}

const struct frames_kernels SIMD_DEFINE(frames_kernels) = {widen, centre, add_target_squares,
                                                           apply};
