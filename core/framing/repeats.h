/* Averages the states of frames that were played several times, and says how alike they were. */
#pragma once

#include "core/tasks/task.h"

struct repeats;

/* Frames are trials of `burst`, or one if that is COUNT_UNSET. The first `washout` of each still
 * remember what came before, so they do not count towards the consistency. */
struct repeats *repeats_new(size_t states, uint64_t frames, uint64_t times, uint64_t burst,
                            uint64_t washout);
void repeats_free(struct repeats *repeats);

/* `position` counts modulo the frames. */
REALTIME void repeats_add(struct repeats *repeats, uint64_t position, const float *states,
                          uint8_t flags);
/* Adds the next averages to `block`, up to `limit` frames: those that are complete, or with `all`
 * those that have come at all. False once there are no more to come. */
REALTIME bool repeats_take(struct repeats *repeats, struct task *task, struct block *block,
                           size_t limit, bool all);

/* Of the frames taken so far: the correlation between two repeats of a state, pooled over the
 * states; and how many repeats went into an average. NAN at first. */
REALTIME double repeats_consistency(const struct repeats *repeats);
REALTIME double repeats_mean_count(const struct repeats *repeats);
