#include "core/ridge/frames_simd.h"

#include <math.h>

#include "core/block.h"
#include "core/simd/vector.h"

#define TARGET_GROUP 4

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

ALWAYS_INLINE double add_lanes(vdouble sum)
{
    for (size_t half = DOUBLE_LANES / 2; half > 0; half /= 2)
        for (size_t lane = 0; lane < half; lane++)
            sum[lane] += sum[lane + half];
    return sum[0];
}

ALWAYS_INLINE void apply_group(const struct linear_map *map, const float *features, size_t first,
                               const size_t group, float *outputs)
{
    const size_t stride = row_stride(map->features);
    const double *weights = map->weights + first * stride;
    vdouble even[TARGET_GROUP] = {0}, odd[TARGET_GROUP] = {0};
    for (size_t i = 0; i < stride; i += 2 * DOUBLE_LANES) {
        const vdouble low = vdouble_widen(features + i);
        const vdouble high = vdouble_widen(features + i + DOUBLE_LANES);
        for (size_t t = 0; t < group; t++) {
            even[t] = vdouble_fma(vdouble_load(weights + t * stride + i), low, even[t]);
            odd[t] =
                vdouble_fma(vdouble_load(weights + t * stride + i + DOUBLE_LANES), high, odd[t]);
        }
    }
    for (size_t t = 0; t < group; t++)
        outputs[first + t] = (float)(add_lanes(even[t] + odd[t]) + map->intercepts[first + t]);
}

static void apply(const struct linear_map *map, const float *features, size_t count, float *outputs)
{
    for (size_t frame = 0; frame < count; frame++) {
        size_t target = 0;
        for (; target + TARGET_GROUP <= map->targets; target += TARGET_GROUP)
            apply_group(map, features, target, TARGET_GROUP, outputs);
        for (; target < map->targets; target++)
            apply_group(map, features, target, 1, outputs);
        features += row_stride(map->features);
        outputs += map->targets;
    }
}

const struct frames_kernels SIMD_DEFINE(frames_kernels) = {widen, centre, add_target_squares,
                                                           apply};
