#include "core/framing/bursts.h"

#include "core/memory.h"

/* Returns how many there are, and writes where they start unless `starts` is NULL. */
static size_t find_trials(const struct task *task, uint64_t frames, uint64_t *starts)
{
    const struct frame_shape shape = task_shape(task, 0);
    struct block *block = block_new(&shape, 256, 0);
    size_t count = 1;
    for (uint64_t first = 0; first < frames; first += block->capacity) {
        const size_t rows = min_count(block->capacity, frames - first);
        /* Filling changes nothing but a task's caches. */
        task_fill((struct task *)task, first, rows, block->inputs, block->targets, block->flags);
        for (size_t row = first == 0; row < rows; row++) {
            if (starts && block->flags[row] & FRAME_TRIAL)
                starts[count] = first + row;
            count += !!(block->flags[row] & FRAME_TRIAL);
        }
    }
    block_free(block);
    return count;
}

struct bursts bursts_of(const struct task *task, uint64_t frames)
{
    struct bursts bursts = {COUNT_UNSET, .trials = task_shape(task, 0).trials};
    const uint64_t span = bursts.trials ? min_count(task->length, task->period) : frames;
    bursts.count = bursts.trials ? find_trials(task, span, NULL) : 1;
    bursts.starts = NEW_ARRAY(uint64_t, bursts.count + 1);
    if (bursts.trials)
        find_trials(task, span, bursts.starts);
    bursts.starts[bursts.count] = span;
    for (size_t i = 0; i < bursts.count; i++) {
        const uint64_t length = bursts.starts[i + 1] - bursts.starts[i];
        bursts.shortest = min_count(bursts.shortest, length);
        bursts.longest = max_count(bursts.longest, length);
    }
    return bursts;
}

struct bursts bursts_copy(const struct bursts *bursts)
{
    struct bursts copy = *bursts;
    copy.starts = memory_copy(bursts->starts, bursts->count + 1, sizeof *bursts->starts);
    return copy;
}

struct burst burst_at(const struct bursts *bursts, uint64_t time, uint64_t overhead)
{
    if (bursts->longest == COUNT_UNSET)
        return (struct burst){0, 0, COUNT_UNSET};
    const uint64_t *starts = bursts->starts, span = starts[bursts->count];
    const uint64_t round = span + bursts->count * overhead;
    const uint64_t rounds = time / round, within = time % round;
    size_t low = 0;
    for (size_t high = bursts->count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(starts[middle] + middle * overhead <= within ? &low : &high) = middle;
    }
    return (struct burst){rounds * bursts->count + low, rounds * span + starts[low],
                          starts[low + 1] - starts[low]};
}
