#include "drivers/iio/input_lock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define SPAN 2048 /* positions that are tried at once */
#define FRAMES (SPAN + LOCK_WINDOW)

/* As parts of the measured variance that the input may leave unexplained. */
#define MISFIT_TO_LOCK 0.04
#define MISFIT_TO_HOLD 0.1
/* How much worse a shift of one frame must fit, or a smooth input could match almost anywhere. */
#define SHARPNESS 3.0

struct lock_scratch {
    float *inputs, *targets;
    uint8_t flags[FRAMES];
    float input[FRAMES], products[SPAN];
};

struct input_match {
    uint64_t frame;
    double cost, misfit, gain, mean;
};

struct lock_scratch *lock_scratch_new(const struct task *task)
{
    struct lock_scratch *scratch = NEW(struct lock_scratch);
    scratch->inputs = NEW_ARRAY(float, (FRAMES * task->inputs));
    scratch->targets = NEW_ARRAY(float, (FRAMES * task->targets));
    return scratch;
}

void lock_scratch_free(struct lock_scratch *scratch)
{
    if (!scratch)
        return;
    free(scratch->inputs);
    free(scratch->targets);
    free(scratch);
}

static void fetch(struct task *task, uint64_t first, size_t count, struct lock_scratch *scratch)
{
    task_fill(task, first, count, scratch->inputs, scratch->targets, scratch->flags);
    for (size_t i = 0; i < count; i++)
        scratch->input[i] = scratch->inputs[i * task->inputs];
}

/* Tries each position from `first` on. Of equal matches, as of a periodic input, it prefers the one
 * just behind the hint, as an input starts late. `centred` has the mean taken off. */
static void try_span(const struct input_lock *lock, const float *centred, struct task *task,
                     uint64_t first, struct lock_hint hint, struct lock_scratch *scratch,
                     struct input_match *best)
{
    const uint64_t end = min_count(hint.end, task->length);
    if (end < LOCK_WINDOW || first > end - LOCK_WINDOW)
        return;
    const size_t span = min_count(SPAN, end - LOCK_WINDOW - first + 1);
    fetch(task, first, span + LOCK_WINDOW - 1, scratch);
    const float *input = scratch->input;
    memset(scratch->products, 0, sizeof scratch->products);
    double sum = 0, squares = 0;
    for (size_t k = 0; k < LOCK_WINDOW; k++) {
        for (size_t at = 0; at < span; at++)
            scratch->products[at] += centred[k] * input[at + k];
        sum += input[k];
        squares += (double)input[k] * input[k];
    }
    for (size_t at = 0; at < span; at++) {
        const double spread = squares - sum * sum / LOCK_WINDOW, product = scratch->products[at];
        const double misfit =
            fmax(1 - product * product / (spread * lock->variance * LOCK_WINDOW), 0);
        const double behind = (double)hint.carried_on - (double)(first + at);
        const double distance = behind >= 0 ? behind : SPAN - behind;
        const double cost = (misfit + 1e-6) * (1 + 0.1 * log1p(distance));
        if (spread > 1e-9 * squares && cost < best->cost)
            *best =
                (struct input_match){first + at, cost, misfit, product / spread, sum / LOCK_WINDOW};
        const double enters = input[at + LOCK_WINDOW], leaves = input[at];
        sum += enters - leaves;
        squares += enters * enters - leaves * leaves;
    }
}

/* What is left of the measured samples if the input is taken to be `shift` frames further on. */
static double misfit_at(const struct input_lock *lock, int shift)
{
    double sum = 0;
    for (int i = 1; i < LOCK_WINDOW - 1; i++) {
        const double rest =
            lock->measured[i] - lock->gain * lock->expected[i + shift] - lock->offset;
        sum += rest * rest;
    }
    return sum / ((LOCK_WINDOW - 2) * lock->variance);
}

static double misfit_beside(const struct input_lock *lock)
{
    return fmin(misfit_at(lock, -1), misfit_at(lock, 1));
}

static double centre(struct input_lock *lock, float *centred)
{
    double mean = 0;
    for (size_t i = 0; i < LOCK_WINDOW; i++)
        mean += lock->measured[i] / (double)LOCK_WINDOW;
    lock->variance = 0;
    for (size_t i = 0; i < LOCK_WINDOW; i++) {
        centred[i] = (float)(lock->measured[i] - mean);
        lock->variance += (double)centred[i] * centred[i] / LOCK_WINDOW;
    }
    return mean;
}

static uint64_t around(uint64_t frame)
{
    return frame - min_count(frame, SPAN / 2);
}

/* One more span at each search, in ever longer sweeps: from the last sighting, and from the start
 * in case the generator was started again. */
static uint64_t next_in_sweep(struct input_lock *lock, struct lock_hint hint)
{
    if (lock->sweep >= lock->reach) {
        lock->reach = 2 * lock->reach + 32;
        lock->sweep = 0;
    }
    const uint64_t turn = lock->sweep++;
    return (turn % 2 ? 0 : hint.paused) + turn / 2 * SPAN;
}

bool input_lock_search(struct input_lock *lock, struct task *task, struct lock_hint hint,
                       struct lock_scratch *scratch, uint64_t *frame)
{
    float centred[LOCK_WINDOW];
    const double mean = centre(lock, centred);
    struct input_match best = {.cost = INFINITY, .misfit = 1};
    lock->filled = 0;
    if (lock->variance > 0) {
        const uint64_t starts[] = {around(hint.carried_on), around(hint.paused),
                                   next_in_sweep(lock, hint)};
        for (size_t i = 0; i < LENGTH_OF(starts); i++)
            try_span(lock, centred, task, starts[i], hint, scratch, &best);
    }
    lock->correlation = sqrt(1 - best.misfit);
    if (best.misfit > MISFIT_TO_LOCK)
        return false;
    fetch(task, best.frame, LOCK_WINDOW, scratch);
    memcpy(lock->expected, scratch->input, sizeof lock->expected);
    lock->gain = best.gain;
    lock->offset = mean - best.gain * best.mean;
    lock->locked = misfit_beside(lock) > SHARPNESS * misfit_at(lock, 0);
    if (lock->locked)
        lock->sweep = lock->reach = 0;
    *frame = best.frame;
    return lock->locked;
}

bool input_lock_check(struct input_lock *lock)
{
    const double misfit = misfit_at(lock, 0);
    lock->filled = 0;
    lock->correlation = sqrt(fmax(1 - misfit, 0));
    lock->locked = misfit < MISFIT_TO_HOLD && misfit <= SHARPNESS / 2 * misfit_beside(lock);
    return lock->locked;
}
