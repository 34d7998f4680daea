/* Finds where in a task a measured copy of its first input is, and checks that it stays there.
 * The copy may have any gain and offset. */
#pragma once

#include "core/tasks/task.h"

/* Samples behind each search and each check. A slip is seen by the end of the next window. */
#define LOCK_WINDOW 128
_Static_assert(2 * LOCK_WINDOW <= SLIP_HORIZON, "a slip must be flagged in time");

/* Where to look, as the task's frame for the first sample of the window. */
struct lock_hint {
    uint64_t carried_on; /* if the input has been playing all along */
    uint64_t paused;     /* if it has waited since it was last seen */
    uint64_t end;        /* it has not come this far */
};

struct input_lock {
    bool locked;
    double correlation;
    size_t filled;
    float measured[LOCK_WINDOW], expected[LOCK_WINDOW];
    double gain, offset, variance; /* measured = gain * input + offset, when it locked */
    uint64_t sweep, reach;         /* of the search beyond the hints */
};

/* Room for the task's frames in a search. */
struct lock_scratch *lock_scratch_new(struct task *task);
void lock_scratch_free(struct lock_scratch *scratch);

/* Both judge a full window, and empty it. */
REALTIME bool input_lock_search(struct input_lock *lock, struct task *task, struct lock_hint hint,
                                struct lock_scratch *scratch, uint64_t *frame);
REALTIME bool input_lock_check(struct input_lock *lock);
