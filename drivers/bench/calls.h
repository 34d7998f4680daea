/* What each call to a bench plays, and what must come back. */
#pragma once

#include "core/framing/drive.h"
#include "drivers/bench/link.h"
#include "drivers/states/states.h"

struct calls {
    const struct config *config;
    bool samples;        /* come back, and not states */
    struct drive *drive; /* for states it has no mask, and only says when each frame is played */
    bool layer;          /* weights go out, and a measured output comes back */
    uint64_t frames;     /* of the task, in the longest call */
    double sample_rate;
    struct rails limits; /* of the inputs, for states */
    char *attributes;
};

/* An error starts with the key at fault. Release it whatever the result. */
bool calls_init(struct calls *calls, const struct config *config, struct task *task,
                struct error *error);
void calls_release(struct calls *calls);

/* The call that begins at a frame of time, and in `next` the time of the one after. */
struct call calls_describe(const struct calls *calls, uint64_t time, uint64_t *next);
/* Writes its drive, or with `resting` the level of a rest. For states, `rows` gets its frames. */
void calls_play(const struct calls *calls, const struct call *call, struct task *task,
                uint64_t time, bool resting, struct block *rows, float *drive);
