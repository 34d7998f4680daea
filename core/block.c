#include "core/block.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/block_simd.h"
#include "core/memory.h"

struct interned {
    struct texts texts;
    struct interned *next;
};

static bool texts_are(const struct texts *texts, const char *const *values, size_t count)
{
    bool equal = texts->count == count;
    for (size_t i = 0; equal && i < count; i++)
        equal = strcmp(texts->values[i], values[i]) == 0;
    return equal;
}

const struct texts *texts_intern(const char *const *values, size_t count)
{
    static atomic_flag busy = ATOMIC_FLAG_INIT; /* a search opens sources on many threads */
    static struct interned *all;
    while (atomic_flag_test_and_set(&busy))
        continue;
    struct interned *found = all;
    while (found && !texts_are(&found->texts, values, count))
        found = found->next;
    if (!found) {
        const char **copies = NEW_ARRAY(const char *, count);
        for (size_t i = 0; i < count; i++)
            copies[i] = memory_copy(values[i], strlen(values[i]) + 1, 1);
        all = found = memory_copy(&(struct interned){{count, copies}, all}, 1, sizeof *all);
    }
    atomic_flag_clear(&busy);
    return &found->texts;
}

size_t texts_find(const struct texts *texts, const char *text)
{
    size_t index = 0;
    while (index < texts->count && strcmp(texts->values[index], text) != 0)
        index++;
    return index;
}

struct block *block_new(const struct frame_shape *shape, size_t capacity, size_t trace_capacity)
{
    struct block *block = NEW(struct block);
    block->shape = *shape;
    block->stride = row_stride(shape->nodes);
    block->capacity = capacity;
    block->states = NEW_ARRAY(float, (capacity * block->stride));
    block->variations = shape->levelled ? NEW_ARRAY(float, (capacity * block->stride)) : NULL;
    block->inputs = NEW_ARRAY(float, (capacity * shape->inputs));
    block->targets = NEW_ARRAY(float, (capacity * shape->targets));
    block->flags = NEW_ARRAY(uint8_t, capacity);
    block->groups = shape->groups ? NEW_ARRAY(uint16_t, capacity) : NULL;
    block->measured = NEW_ARRAY(float, (capacity * shape->layer));
    block->trace.samples = memory_reserve(trace_capacity, sizeof(float));
    block->trace.capacity = trace_capacity;
    return block;
}

void block_free(struct block *block)
{
    if (!block)
        return;
    free(block->states);
    free(block->variations);
    free(block->inputs);
    free(block->targets);
    free(block->flags);
    free(block->measured);
    free(block->groups);
    free(block->trace.samples);
    free(block);
}

void block_add_level(struct block *block, const float *levels)
{
    block->levels = levels;
    memcpy(block->variations, block->states, block->count * block->stride * sizeof(float));
    for (size_t row = 0; row < block->count; row++)
        for (size_t i = 0; i < block->shape.nodes; i++)
            block->states[row * block->stride + i] += levels[i];
    for (size_t i = 0; i < block->trace.count; i++)
        block->trace.samples[i] += levels[0];
}

struct block block_part(const struct block *block, size_t row, size_t count)
{
    struct block part = *block;
    part.first += row;
    part.capacity = part.count = count;
    part.states += row * block->stride;
    part.variations = block->variations ? block->variations + row * block->stride : NULL;
    part.inputs += row * block->shape.inputs;
    part.targets += row * block->shape.targets;
    part.flags += row;
    part.measured = block->shape.layer ? block->measured + row : NULL;
    part.groups = block->groups ? block->groups + row : NULL;
    part.trace.count = 0;
    return part;
}

bool rows_round(const struct stored_rows *rows, size_t first, size_t width, float *out,
                size_t stride)
{
    return SIMD_PICK(block_kernels)->round(rows, first, width, out, stride);
}

void block_flag_invalid(struct block *block)
{
    SIMD_PICK(block_kernels)->flag_invalid(block);
}
