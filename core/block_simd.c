#include "core/block_simd.h"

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

const struct block_kernels SIMD_DEFINE(block_kernels) = {flag_invalid};
