/* Checks that frames which were cut on trust belong to the inputs that they are paired with. It
 * learns to read the inputs from the states, and then picks each new piece of the run out of a
 * line-up: its own inputs must fit the readings better than those of the pieces before it. */
#pragma once

#include "core/framing/drive.h"

enum recognition {
    RECOGNISED,  /* or there is too little against it */
    UNPROVEN,    /* the states have never shown their inputs */
    UNRECOGNISED /* they did, and have stopped */
};

struct recogniser;

/* Release it with free(). `ordered` if no burst can be taken for another. */
struct recogniser *recogniser_new(const struct drive *drive, const struct task *task, bool ordered);
/* Takes over the verdict of one that watched the run until a reload. */
REALTIME void recogniser_follow(struct recogniser *recogniser, const struct recogniser *before);

/* `fresh` if the frame begins a trial. One that is no later than the last is ignored. */
REALTIME enum recognition recogniser_add(struct recogniser *recogniser, int64_t position,
                                         bool fresh, const float *inputs, const float *states);
/* No more evidence will come, so less doubt is borne. */
REALTIME enum recognition recogniser_finish(struct recogniser *recogniser);
/* The position from which on it has had doubts. */
REALTIME int64_t recogniser_doubts_from(const struct recogniser *recogniser);
