#include "drivers/iio/parallel.h"

#include <inttypes.h>
#include <string.h>

/* Frames are delivered for this long after the lock was lost. Then they stop, so that their numbers
 * do not run far ahead of an input that has paused. */
#define UNLOCKED_FRAMES (4 * LOCK_WINDOW)
#define COMPLAIN_AFTER (32 * LOCK_WINDOW)
#define SHORTEST_ROW 8 /* fewer channels are decoded faster one by one */

enum alignment parallel_alignment(const struct iio_config *iio)
{
    if (iio->target.count)
        return ALIGNED_BY_CHANNELS;
    return iio->input.count ? ALIGNED_BY_INPUT : ALIGNED_BY_COUNT;
}

static void unlock(struct parallel *parallel, uint64_t frame)
{
    parallel->lock.locked = parallel->complained = false;
    parallel->last_seen = parallel->origin + frame;
    parallel->searched = 0;
}

static void lose_count(struct parallel *parallel, const struct source *source)
{
    if (parallel->lock.locked) {
        unlock(parallel, source->next_frame);
        parallel->unchecked = true;
    }
    if (parallel->alignment != ALIGNED_BY_COUNT || parallel->miscounted)
        return;
    parallel->miscounted = true;
    event_raise(&source->events, EVENT_ERROR, "unlocked", source->next_frame,
                "an unknown number of samples was lost, so the targets no longer match and nothing "
                "more is learned or scored; with source.input they would be found again");
}

void parallel_restart(struct parallel *parallel, struct source *source, uint64_t position,
                      bool exact)
{
    parallel->position = position;
    parallel->lock.filled = parallel->searched = 0;
    parallel->starting = true;
    if (exact)
        parallel->miscounted = false;
    else
        lose_count(parallel, source);
}

size_t parallel_room(const struct parallel *parallel, const struct block *block, size_t limit)
{
    if (parallel->position < block->first)
        limit = min_count(limit, block->first - parallel->position);
    if (parallel->alignment == ALIGNED_BY_INPUT && !parallel->lock.locked)
        limit = min_count(limit, LOCK_WINDOW - parallel->lock.filled);
    return limit;
}

static void decode_all(const struct column *columns, size_t count, struct scans scans, float *rows,
                       size_t stride)
{
    if (count >= SHORTEST_ROW && columns_form_row(columns, count)) {
        row_decode(columns, count, scans, rows, stride);
        return;
    }
    for (size_t i = 0; i < count; i++)
        column_decode(&columns[i], scans, rows + i, stride);
}

static void decode_states(const struct iio_adc *adc, struct scans scans, struct block *block,
                          uint8_t flags)
{
    const size_t nodes = block->shape.nodes;
    const float *low = adc->low_rails, *high = adc->high_rails;
    decode_all(adc->states, nodes, scans, block->states, block->stride);
    for (size_t row = 0; row < scans.count; row++) {
        const float *states = block->states + row * block->stride;
        int clipped = 0; /* no early exit, so that the loop vectorises */
        for (size_t i = 0; i < nodes; i++)
            clipped |= (states[i] <= low[i]) | (states[i] >= high[i]);
        block->flags[row] |= flags | (clipped ? FRAME_CLIPPED : 0);
    }
}

static struct scans part_of(struct scans scans, size_t first, size_t count)
{
    return (struct scans){scans.data + first * scans.step, scans.step, count};
}

/* Returns the row at which a slip was seen, or the number of rows. */
static size_t follow_input(struct input_lock *lock, const struct column *input, struct scans scans,
                           const struct block *block)
{
    for (size_t row = 0; row < scans.count;) {
        const size_t count = min_count(scans.count - row, LOCK_WINDOW - lock->filled);
        column_decode(input, part_of(scans, row, count), lock->measured + lock->filled, 1);
        for (size_t i = 0; i < count; i++)
            lock->expected[lock->filled++] = block->inputs[row++ * block->shape.inputs];
        if (lock->filled == LOCK_WINDOW && !input_lock_check(lock))
            return row - 1;
    }
    return scans.count;
}

static void check_lock(struct parallel *parallel, const struct parallel_context *context,
                       struct scans scans, struct block *block)
{
    const size_t slip = follow_input(&parallel->lock, context->adc->inputs, scans, block);
    if (slip == scans.count)
        return;
    block->flags[slip] |= FRAME_SLIP;
    for (size_t row = slip; row < scans.count; row++)
        block->flags[row] |= FRAME_UNLOCKED;
    unlock(parallel, block->first + slip);
    event_raise(&context->source->events, EVENT_WARNING, "unlocked", block->first + slip,
                "source.input no longer follows the task; searching");
}

/* The window has just been filled, up to parallel->position. */
static void search(struct parallel *parallel, const struct parallel_context *context)
{
    struct source *source = context->source;
    const uint64_t end = parallel->origin + parallel->position;
    struct lock_hint hint = {end - min_count(end, LOCK_WINDOW), parallel->last_seen,
                             context->played};
    parallel->starting &= parallel->searched < UNLOCKED_FRAMES;
    if (parallel->starting && context->played != COUNT_UNSET) /* our DAC starts after the ADC */
        hint.end = min_count(hint.end, end);
    uint64_t frame;
    if (input_lock_search(&parallel->lock, source->task, hint, context->scratch, &frame)) {
        frame += LOCK_WINDOW;
        /* Frames are numbered from where we came in, and again if a generator starts afresh. */
        const bool afresh =
            !parallel->ever_locked || frame + 16 * LOCK_WINDOW < parallel->last_seen;
        if (afresh && context->played == COUNT_UNSET)
            parallel->origin = frame - parallel->delivered;
        parallel->position = frame - parallel->origin;
        parallel->ever_locked = true;
        parallel->starting = false;
        event_raise(&source->events, EVENT_INFO, "locked", parallel->delivered,
                    "source.input follows the task, at its frame %" PRIu64, frame);
    } else if (parallel->searched >= COMPLAIN_AFTER && !parallel->complained) {
        parallel->complained = true;
        event_raise(&source->events, EVENT_WARNING, "unlocked", parallel->delivered,
                    "source.input does not follow the task (correlation %.2f, where 0.98 is "
                    "needed); it must carry this task's input, one frame to a sample",
                    parallel->lock.correlation);
    }
}

static void deliver(struct parallel *parallel, const struct parallel_context *context,
                    struct scans scans, uint8_t flags, struct block *block)
{
    const struct iio_adc *adc = context->adc;
    struct task *task = context->source->task;
    block->first = parallel->position;
    context->source->status.task_offset = (int64_t)parallel->origin;
    if (task) {
        const uint64_t first = min_count(parallel->origin + block->first, task->length);
        scans.count = min_count(scans.count, task->length - first);
        task_fill(task, first, scans.count, block->inputs, block->targets, block->flags);
    } else {
        decode_all(adc->inputs, block->shape.inputs, scans, block->inputs, block->shape.inputs);
        decode_all(adc->targets, block->shape.targets, scans, block->targets, block->shape.targets);
        memset(block->flags, FRAME_TARGET_KNOWN, scans.count);
    }
    decode_states(adc, scans, block, flags);
    block->count = scans.count;
    if (parallel->unchecked && block->count > 0) {
        block->flags[0] |= FRAME_SLIP;
        parallel->unchecked = false;
    }
    parallel->delivered = block->first + block->count;
    if (parallel->lock.locked && !context->stale)
        check_lock(parallel, context, scans, block);
}

void parallel_fill(struct parallel *parallel, const struct parallel_context *context,
                   struct scans scans, struct scan_run stretch, struct block *block)
{
    struct input_lock *lock = &parallel->lock;
    parallel->position += stretch.lost;
    if (stretch.uncertain)
        lose_count(parallel, context->source);
    const bool searching = parallel->alignment == ALIGNED_BY_INPUT && !lock->locked;
    const bool doubtful = parallel->alignment == ALIGNED_BY_COUNT && stretch.doubtful;
    const uint8_t flags = (searching || doubtful || parallel->miscounted ? FRAME_UNLOCKED : 0) |
                          (context->stale ? FRAME_STALE : 0);
    const bool silent = searching && !context->stale && parallel->searched >= UNLOCKED_FRAMES;
    if (parallel->position >= block->first && !silent)
        deliver(parallel, context, scans, flags, block);
    parallel->position += scans.count;

    if (context->stale || (searching && stretch.lost))
        lock->filled = 0;
    if (!searching || context->stale)
        return;
    const size_t count = min_count(scans.count, LOCK_WINDOW - lock->filled);
    column_decode(context->adc->inputs, part_of(scans, scans.count - count, count),
                  lock->measured + lock->filled, 1);
    lock->filled += count;
    parallel->searched += scans.count;
    if (lock->filled == LOCK_WINDOW)
        search(parallel, context);
}
