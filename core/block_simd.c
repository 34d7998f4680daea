#include "core/block_simd.h"

#include "core/memory.h"

static bool all_readings(const float *values, size_t count)
{
    int bad = 0; /* no early exit, so that the loop vectorises */
    for (size_t i = 0; i < count; i++)
        bad |= !(fabsf(values[i]) <= LARGEST_READING);
    return !bad;
}

static bool rows_are_readings(const float *values, size_t width, size_t first, size_t count)
{
    return all_readings(values + first * width, count * width);
}

static uint8_t faults_of(const struct block *block, size_t first, size_t count)
{
    const bool valid = rows_are_readings(block->states, block->stride, first, count) &&
                       rows_are_readings(block->inputs, block->shape.inputs, first, count) &&
                       rows_are_readings(block->measured, block->shape.layer, first, count);
    const bool known = rows_are_readings(block->targets, block->shape.targets, first, count);
    return (valid ? 0 : FRAME_INVALID) | (known ? 0 : FRAME_TARGET_KNOWN);
}

/* Most blocks are sound, and one pass over all their rows shows it. */
static void flag_invalid(struct block *block)
{
    if (!faults_of(block, 0, block->count))
        return;
    for (size_t row = 0; row < block->count; row++) {
        const uint8_t faults = faults_of(block, row, 1);
        block->flags[row] |= faults & FRAME_INVALID;
        block->flags[row] &= ~(faults & FRAME_TARGET_KNOWN);
    }
}

#define PREFETCHED 4096 /* bytes ahead; the processor's own guess stops at each page */

/* A single column has a loop of its own, since setting up for vectors would be most of its time. */
#define ROUND(letter, stored) \
    case (letter) << 8 | sizeof(stored): { \
        typedef stored unaligned __attribute__((aligned(1), may_alias)); \
        for (size_t row = 0; width == 1 && row < count; row++) \
            bad |= \
                put(out + row * stride, (float)*(const unaligned *)(from + row * step), letter); \
        for (size_t row = 0; width > 1 && row < count; row++, from += step, out += stride) { \
            for (size_t i = 0; step <= PREFETCHED && i < step; i += CACHE_LINE) \
                __builtin_prefetch(from + PREFETCHED + i); \
            for (size_t i = 0; i < width; i++) \
                bad |= put(out + i, (float)((const unaligned *)from)[i], letter); \
        } \
        break; \
    }

static inline int put(float *out, float value, char kind)
{
    *out = value;
    return kind == 'f' && !(fabsf(value) <= LARGEST_READING);
}

static bool round_rows(const struct stored_rows *rows, size_t first, size_t width,
                       float *restrict out, size_t stride)
{
    const char *from = rows->bytes + first * rows->size;
    const size_t step = rows->step;
    const bool packed = step == width * rows->size && stride == width;
    const size_t count = packed ? 1 : rows->count;
    width *= packed ? rows->count : 1;
    int bad = 0;
    switch (rows->kind << 8 | rows->size) {
        ROUND('i', int8_t)
        ROUND('i', int16_t)
        ROUND('i', int32_t)
        ROUND('u', uint8_t)
        ROUND('u', uint16_t)
        ROUND('u', uint32_t)
        ROUND('f', float)
        ROUND('f', double)
    }
    return !bad;
}

const struct block_kernels SIMD_DEFINE(block_kernels) = {flag_invalid, round_rows};
