#include "core/framing/repeats.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

struct repeat_count {
    uint32_t seen, used;
    uint8_t flags;  /* why the others were not used */
    double scatter; /* the sum of squares about the means */
};

struct repeats {
    size_t states;
    uint64_t frames, times, burst, washout;
    float *means; /* [frames][states] */
    struct repeat_count *counts;
    uint64_t next, end; /* the frame to take, and the one after the last that has come */

    double taken, used;
    /* Of frames with several repeats: the variance within a frame, what that adds to the variance
     * of its mean, and Welford's sums for the means. */
    double compared, within, within_mean, between;
    double *centres;
};

struct repeats *repeats_new(size_t states, uint64_t frames, uint64_t times, uint64_t burst,
                            uint64_t washout)
{
    struct repeats *repeats = NEW(struct repeats);
    *repeats = (struct repeats){states, frames, times, burst, washout};
    repeats->means = NEW_ARRAY(float, (frames * states));
    repeats->counts = NEW_ARRAY(struct repeat_count, frames);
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

void repeats_add(struct repeats *repeats, uint64_t position, const float *states, uint8_t flags)
{
    const uint64_t frame = position % repeats->frames;
    struct repeat_count *count = repeats->counts + frame;
    if (count->seen == repeats->times)
        return;
    count->seen++;
    count->flags |= flags & FRAME_UNUSABLE;
    repeats->end = max_count(repeats->end, frame + 1);
    if (flags & FRAME_UNUSABLE)
        return;
    float *means = repeats->means + frame * repeats->states;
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
    for (; block->count < limit && repeats->next < repeats->end; repeats->next++) {
        const uint64_t frame = repeats->next;
        const struct repeat_count *count = repeats->counts + frame;
        if (count->seen < repeats->times && !all)
            break;
        const size_t row = block->count++;
        const float *means = repeats->means + frame * repeats->states;
        block->first = frame - row;
        memcpy(block->states + row * block->stride, means, repeats->states * sizeof *means);
        task_fill(task, frame, 1, block->inputs + row * block->shape.inputs,
                  block->targets + row * block->shape.targets, block->flags + row);
        if (count->used == 0)
            block->flags[row] |= count->flags ? count->flags : FRAME_UNLOCKED;
        if (repeats->burst != COUNT_UNSET && frame % repeats->burst == 0)
            block->flags[row] |= FRAME_TRIAL;
        repeats->taken += count->used > 0;
        repeats->used += count->used;
        if (count->used > 1 && frame % repeats->burst >= repeats->washout)
            compare(repeats, count, means);
    }
    return repeats->next < (all ? repeats->end : repeats->frames);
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
