#include "drivers/iio/input_lock.h"

#include <stdlib.h>

#include "core/framing/locator.h"
#include "core/framing/regression.h"
#include "core/memory.h"

/* As parts of the measured variance that the input may leave unexplained. */
#define MISFIT_TO_LOCK 0.04
#define MISFIT_TO_HOLD 0.1

struct lock_scratch {
    struct locator locator;
    struct input_tap tap;
};

struct lock_scratch *lock_scratch_new(struct task *task)
{
    struct lock_scratch *scratch = NEW(struct lock_scratch);
    locator_init(&scratch->locator, LOCK_WINDOW);
    input_tap_init(&scratch->tap, task);
    return scratch;
}

void lock_scratch_free(struct lock_scratch *scratch)
{
    if (!scratch)
        return;
    locator_release(&scratch->locator);
    input_tap_release(&scratch->tap);
    free(scratch);
}

/* Tries the positions from `first` up to `end`, as far as the input can have come. Of equal places,
 * as in a periodic input, it prefers one behind the hint, as an input starts late. */
static void try_span(struct lock_scratch *scratch, struct lock_hint hint, uint64_t first,
                     uint64_t end, struct location *best)
{
    struct locator *locator = &scratch->locator;
    const uint64_t played = min_count(hint.end, scratch->tap.task->length);
    end = min_count(end, played < LOCK_WINDOW ? 0 : played - LOCK_WINDOW + 1);
    if (first >= end)
        return;
    const int64_t handicap = first > hint.carried_on ? (int64_t)locator->span : 0;
    const struct location_query query = {(int64_t)first, end - first,
                                         (int64_t)hint.carried_on - handicap, INFINITY, 0};
    input_tap_read(&scratch->tap, query.first - 1, locator_length(locator, query.positions),
                   locator->sequence);
    locator_try(locator, &query, best);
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

/* Fits measured = gain * expected + offset. */
static void calibrate(struct input_lock *lock)
{
    struct least_squares problem = {2};
    for (size_t i = 0; i < LOCK_WINDOW; i++)
        least_squares_add(&problem, (double[]){1, lock->expected[i] - lock->expected[0]},
                          (double)lock->measured[i] - lock->measured[0]);
    double line[2];
    lock->variance = least_squares_solve(&problem, 1, line) / LOCK_WINDOW;
    least_squares_solve(&problem, 2, line);
    lock->gain = line[1];
    lock->offset = line[0] + lock->measured[0] - line[1] * lock->expected[0];
}

/* One more span at each search, in ever longer sweeps: from the last sighting, and from the start
 * in case the generator was started again. */
static uint64_t next_in_sweep(struct input_lock *lock, struct lock_hint hint, size_t span)
{
    if (lock->sweep >= lock->reach) {
        lock->reach = 2 * lock->reach + 32;
        lock->sweep = 0;
    }
    const uint64_t turn = lock->sweep++;
    return (turn % 2 ? 0 : hint.paused) + turn / 2 * span;
}

bool input_lock_search(struct input_lock *lock, struct task *task, struct lock_hint hint,
                       struct lock_scratch *scratch, uint64_t *frame)
{
    const size_t span = scratch->locator.span;
    const uint64_t ahead = hint.carried_on + 1,
                   paused = hint.paused - min_count(hint.paused, span / 2);
    const uint64_t swept = next_in_sweep(lock, hint, span);
    struct location best = NO_LOCATION;
    scratch->tap.task = task;
    lock->filled = 0;
    locator_listen(&scratch->locator, lock->measured, LOCK_WINDOW, 0);
    try_span(scratch, hint, ahead - min_count(ahead, span), ahead, &best);
    try_span(scratch, hint, ahead, ahead + span, &best);
    try_span(scratch, hint, paused, paused + span, &best);
    try_span(scratch, hint, swept, swept + span, &best);
    lock->correlation = sqrt(fmax(1 - best.misfit, 0));
    if (best.misfit > MISFIT_TO_LOCK)
        return false;
    input_tap_read(&scratch->tap, best.position, LOCK_WINDOW, lock->expected);
    calibrate(lock);
    lock->locked = location_is_sharp(&best, 0);
    if (lock->locked)
        lock->sweep = lock->reach = 0;
    *frame = (uint64_t)best.position;
    return lock->locked;
}

bool input_lock_check(struct input_lock *lock)
{
    const double misfit = misfit_at(lock, 0);
    lock->filled = 0;
    lock->correlation = sqrt(fmax(1 - misfit, 0));
    lock->locked =
        misfit < MISFIT_TO_HOLD && misfit <= 1.5 * fmin(misfit_at(lock, -1), misfit_at(lock, 1));
    return lock->locked;
}
