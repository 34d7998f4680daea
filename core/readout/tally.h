/* Keeps the score of a stream of outputs. Pairs wait until they are settled as a group, which the
 * caller does at moments that do not depend on the block size; so neither do the sums. */
#pragma once

#include "core/readout/readout_simd.h"

/* At most this many frames may wait. */
#define TALLY_GROUP 256

/* How some frames went, summed over their targets. */
struct outcome {
    uint64_t count, errors;
    double squared_error, squared_target;
};

static inline void outcome_add(struct outcome *outcome, const struct outcome *more)
{
    outcome->count += more->count;
    outcome->errors += more->errors;
    outcome->squared_error += more->squared_error;
    outcome->squared_target += more->squared_target;
}

struct tally {
    const struct readout_kernels *kernels;
    size_t columns, waiting;
    float *outputs, *targets;       /* [columns][TALLY_GROUP] */
    struct moments *total, *window; /* [columns] */
    struct outcome recent;          /* since the caller last cleared it */
};

void tally_init(struct tally *tally, size_t columns);
void tally_release(struct tally *tally);

/* Both are [count][columns]. */
REALTIME void tally_add(struct tally *tally, const float *outputs, const float *targets,
                        size_t count);
REALTIME void tally_settle(struct tally *tally);
/* The total with the waiting frames, which go on waiting. */
REALTIME void tally_peek(const struct tally *tally, struct moments *total);
REALTIME void tally_clear_window(struct tally *tally);
/* Starts again from `total`, or from nothing if that is NULL. */
REALTIME void tally_restart(struct tally *tally, const struct moments *total);
