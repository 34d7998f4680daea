#include "daemon/engine/kept.h"

#include <string.h>

#include "core/memory.h"
#include "core/ridge/packed.h"

struct entry {
    struct block *block;       /* its states are not its own */
    struct packed_row *states; /* NULL if they last where they are */
};

static void keep_groups(const struct source *source, const struct block *from, uint16_t *groups)
{
    const struct task *task = source->task;
    for (size_t row = 0; row < from->count; row++) {
        const uint64_t place = from->first + row + (uint64_t)source->status.task_offset;
        groups[row] = task && task->group_of
                          ? task->group_of[place % min_count(task->length, task->period)]
                          : from->groups[row];
    }
}

void kept_add(struct kept *kept, const struct block *from, const struct source *source)
{
    const struct frame_shape *shape = &from->shape;
    const size_t count = from->count, length = count * from->stride;
    struct block *block = block_new(
        &(struct frame_shape){0, shape->inputs, shape->targets, .groups = shape->groups}, count, 0);
    free(block->states);
    block->states = from->states;
    block->shape = *shape;
    block->shape.layer = false;
    block->stride = from->stride;
    block->first = from->first;
    block->count = count;
    block->cut = from->cut;
    block->lasting = from->lasting;
    block->levels = from->levels;
    if (from->levels)
        block->variations = memory_copy(from->variations, length, sizeof(float));
    memcpy(block->inputs, from->inputs, count * shape->inputs * sizeof(float));
    memcpy(block->targets, from->targets, count * shape->targets * sizeof(float));
    memcpy(block->flags, from->flags, count);
    if (shape->groups)
        keep_groups(source, from, block->groups);

    struct entry *entry = NEW(struct entry);
    *entry = (struct entry){block, from->lasting ? NULL : packed_row_new(from->states, length)};
    g_queue_push_tail(&kept->blocks, entry);
    kept->bytes +=
        (entry->states ? packed_row_size(entry->states) : length * sizeof(float)) +
        (count * (shape->inputs + shape->targets) + (from->levels ? length : 0)) * sizeof(float);
    if (entry->states && length > kept->room) {
        free(kept->unpacked);
        kept->unpacked = NEW_ARRAY(float, length);
        kept->room = length;
    }
}

static void free_entry(void *pointer)
{
    struct entry *entry = pointer;
    entry->block->states = NULL;
    block_free(entry->block);
    free(entry->states);
    free(entry);
}

void kept_clear(struct kept *kept)
{
    g_queue_clear_full(&kept->blocks, free_entry);
    free(kept->unpacked);
    *kept = (struct kept){0};
}

struct block *kept_block(const struct kept *kept, const GList *link)
{
    const struct entry *entry = link->data;
    struct block *block = entry->block;
    struct packed_row *row = entry->states;
    if (row)
        block->states = row->width == sizeof(float) ? (float *)row->bytes : kept->unpacked;
    if (row && row->width < sizeof(float))
        packed_row_read(row, 0, row->count, block->states);
    return block;
}
