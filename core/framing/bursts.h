/* How a task's frames are played in pieces that stand alone: its own trials, or so many at a time.
 */
#pragma once

#include "core/tasks/task.h"

struct bursts {
    uint64_t shortest, longest; /* frames; COUNT_UNSET if the task is played in one piece */
    bool trials;                /* they are the task's own */
    size_t count;               /* after so many, the lengths repeat */
    uint64_t *starts;           /* [count + 1] */
};

struct burst {
    uint64_t index, first, frames;
};

/* A task without trials is cut every `frames`, which may be COUNT_UNSET. Free `starts` afterwards.
 */
struct bursts bursts_of(const struct task *task, uint64_t frames);
struct bursts bursts_copy(const struct bursts *bursts);

/* The burst that is playing at `time`, if each takes `overhead` frames more than it has. */
REALTIME struct burst burst_at(const struct bursts *bursts, uint64_t time, uint64_t overhead);

REALTIME static inline struct burst burst_holding(const struct bursts *bursts, uint64_t frame)
{
    return burst_at(bursts, frame, 0);
}
