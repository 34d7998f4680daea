#include "core/block.h"

#include <math.h>
#include <stdlib.h>

#include "core/block_simd.h"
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

void block_flag_invalid(struct block *block)
{
    SIMD_PICK(block_kernels)->flag_invalid(block);
}
