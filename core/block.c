#include "core/block.h"

#include <math.h>
#include <stdlib.h>

#include "core/memory.h"

struct block *block_new(const struct frame_shape *shape, size_t capacity, size_t trace_capacity)
{
    struct block *block = NEW(struct block);
    block->shape = *shape;
    block->stride = row_stride(shape->nodes);
    block->capacity = capacity;
    block->states = NEW_ARRAY(float, (capacity * block->stride));
    block->inputs = NEW_ARRAY(float, (capacity * shape->inputs));
    block->targets = NEW_ARRAY(float, (capacity * shape->targets));
    block->flags = NEW_ARRAY(uint8_t, capacity);
    block->trace.samples = NEW_ARRAY(float, trace_capacity);
    block->trace.capacity = trace_capacity;
    return block;
}

void block_free(struct block *block)
{
    if (!block)
        return;
    free(block->states);
    free(block->inputs);
    free(block->targets);
    free(block->flags);
    free(block->trace.samples);
    free(block);
}

static bool all_readings(const float *values, size_t count)
{
    int bad = 0; /* no early exit, so that the loop vectorises */
    for (size_t i = 0; i < count; i++)
        bad |= !(fabsf(values[i]) <= LARGEST_READING);
    return !bad;
}

void block_flag_invalid(struct block *block)
{
    const size_t inputs = block->shape.inputs, targets = block->shape.targets;
    for (size_t row = 0; row < block->count; row++) {
        if (!all_readings(block->states + row * block->stride, block->stride) ||
            !all_readings(block->inputs + row * inputs, inputs))
            block->flags[row] |= FRAME_INVALID;
        if (!all_readings(block->targets + row * targets, targets))
            block->flags[row] &= ~FRAME_TARGET_KNOWN;
    }
}
