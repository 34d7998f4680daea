#include "core/framing/repeats.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

struct repeat_count {
    uint64_t frame;
    uint32_t seen, used;
    uint8_t flags;  /* why the others were not used */
    double scatter; /* the sum of squares about the means */
};

struct repeats {
    size_t states;
    const struct drive *drive;
    bool in_order;
    uint64_t washout, capacity;
    float *means; /* [capacity][states], a ring */
    struct repeat_count *counts;
    uint64_t next, end; /* the frame to take, and the one after the last that has come */

    double taken, used;
    /* Of frames with several repeats: the variance within a frame, what that adds to the variance
     * of its mean, and Welford's sums for the means. */
    double compared, within, within_mean, between;
    double *centres;
};

#define SPARE_FRAMES 256 /* the slicer hands over no more at a time */

uint64_t repeats_capacity(const struct drive *drive, bool in_order)
{
    return in_order ? 2 * drive->bursts.longest + SPARE_FRAMES : drive->frames;
}

struct repeats *repeats_new(size_t states, const struct drive *drive, bool in_order,
                            uint64_t washout)
{
    struct repeats *repeats = NEW(struct repeats);
    const uint64_t capacity = repeats_capacity(drive, in_order);
    *repeats = (struct repeats){states, drive, in_order, washout, capacity};
    repeats->means = NEW_ARRAY(float, (capacity * states));
    repeats->counts = NEW_ARRAY(struct repeat_count, capacity);
    repeats->centres = NEW_ARRAY(double, states);
    return repeats;
}

void repeats_free(struct repeats *repeats)
{
    if (!repeats)
        return;
    free(repeats->means);
    free(repeats->counts);
    free(repeats->centres);
    free(repeats);
}

static struct repeat_count *count_of(struct repeats *repeats, uint64_t frame)
{
    struct repeat_count *count = repeats->counts + frame % repeats->capacity;
    if (count->frame < frame)
        *count = (struct repeat_count){frame};
    return count;
}

static float *means_of(const struct repeats *repeats, uint64_t frame)
{
    return repeats->means + frame % repeats->capacity * repeats->states;
}

void repeats_spoil(struct repeats *repeats)
{
    for (uint64_t frame = repeats->next; frame < repeats->end; frame++) {
        struct repeat_count *count = count_of(repeats, frame);
        *count = (struct repeat_count){count->frame, count->seen, .flags = FRAME_STALE};
    }
}

void repeats_add(struct repeats *repeats, uint64_t position, const float *states, uint8_t flags)
{
    const uint64_t frame = repeats->in_order ? position : position % repeats->drive->frames;
    struct repeat_count *count = count_of(repeats, frame);
    if (count->seen == repeats->drive->repeats || count->frame != frame)
        return;
    count->seen++;
    count->flags |= flags & FRAME_UNUSABLE;
    repeats->end = max_count(repeats->end, frame + 1);
    if (flags & FRAME_UNUSABLE)
        return;
    float *means = means_of(repeats, frame);
    if (count->used == 0)
        memcpy(means, states, repeats->states * sizeof *means);
    const float share = 1 / (float)++count->used;
    for (size_t i = 0; i < repeats->states; i++) {
        const float step = states[i] - means[i];
        means[i] += step * share;
        count->scatter += (double)step * step * (1 - share);
    }
}

static void compare(struct repeats *repeats, const struct repeat_count *count, const float *means)
{
    const double variance = count->scatter / (count->used - 1);
    repeats->compared++;
    repeats->within += variance;
    repeats->within_mean += variance / count->used;
    for (size_t i = 0; i < repeats->states; i++) {
        const double step = means[i] - repeats->centres[i];
        repeats->centres[i] += step / repeats->compared;
        repeats->between += step * (means[i] - repeats->centres[i]);
    }
}

bool repeats_take(struct repeats *repeats, struct task *task, struct block *block, size_t limit,
                  bool all)
{
    static const struct repeat_count missing;
    const struct drive *drive = repeats->drive;
    for (; block->count < limit && repeats->next < repeats->end; repeats->next++) {
        const uint64_t frame = repeats->next;
        const struct repeat_count *count = count_of(repeats, frame);
        const struct burst burst = burst_holding(&drive->bursts, frame);
        const bool passed = repeats->in_order && repeats->end > burst.first + burst.frames;
        if (count->seen < drive->repeats && !all && !passed)
            break;
        if (count->frame != frame) /* after a long gap, a later frame has its place */
            count = &missing;
        const size_t row = block->count++;
        const float *means = means_of(repeats, frame);
        block->first = frame - row;
        memcpy(block->states + row * block->stride, means, repeats->states * sizeof *means);
        task_fill(task, frame, 1, block->inputs + row * block->shape.inputs,
                  block->targets + row * block->shape.targets, block->flags + row);
        if (count->used == 0)
            block->flags[row] |= count->flags ? count->flags : FRAME_UNLOCKED;
        if (drive_has_bursts(drive) && frame == burst.first)
            block->flags[row] |= FRAME_TRIAL;
        repeats->taken += count->used > 0;
        repeats->used += count->used;
        if (count->used > 1 && frame - burst.first >= repeats->washout)
            compare(repeats, count, means);
    }
    return repeats->next < (all ? repeats->end : repeats->in_order ? COUNT_UNSET : drive->frames);
}

double repeats_consistency(const struct repeats *repeats)
{
    const double signal = repeats->between - repeats->within_mean;
    return repeats->compared > 1 ? signal / (signal + repeats->within) : NAN;
}

double repeats_mean_count(const struct repeats *repeats)
{
    return repeats->taken > 0 ? repeats->used / repeats->taken : NAN;
}
