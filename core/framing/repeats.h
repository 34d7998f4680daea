/* Averages the states of frames that were played several times, and says how alike they were. */
#pragma once

#include "core/framing/drive.h"

struct repeats;

/* The first `washout` frames of each burst still remember what came before, so they do not count
 * towards the consistency. The drive must outlast it. */
struct repeats *repeats_new(size_t states, const struct drive *drive, bool in_order,
                            uint64_t washout);
/* How many frames' averages it holds. With `in_order`, no burst comes back after the next began. */
uint64_t repeats_capacity(const struct drive *drive, bool in_order);
void repeats_free(struct repeats *repeats);

/* Unless they come in order, `position` counts modulo the drive's frames. */
REALTIME void repeats_add(struct repeats *repeats, uint64_t position, const float *states,
                          uint8_t flags);
/* The bench has changed, so what has come of the frames not yet taken is stale. */
REALTIME void repeats_spoil(struct repeats *repeats);
/* Adds the next averages to `block`, up to `limit` frames: those that are complete, or with `all`
 * those that have come at all. False once there are no more to come. */
REALTIME bool repeats_take(struct repeats *repeats, struct task *task, struct block *block,
                           size_t limit, bool all);

/* Of the frames taken so far: the correlation between two repeats of a state, pooled over the
 * states; and how many repeats went into an average. NAN at first. */
REALTIME double repeats_consistency(const struct repeats *repeats);
REALTIME double repeats_mean_count(const struct repeats *repeats);
