/* Trains a layer of which nothing is known, from its rows. It sends weights, waits until the output
 * shows that they have arrived, and holds them for long enough to see what they do. The first are
 * random probes, and the rest are steps towards the target. Not real-time. */
#pragma once

#include "core/event.h"
#include "core/rules/analogue/response.h"

enum upset {
    UPSET_SLIP = 1 << 0,   /* the latest rows were misaligned */
    UPSET_TASK = 1 << 1,   /* the targets have changed */
    UPSET_FORGET = 1 << 2, /* the layer was given other weights, or none */
};

struct lesson {
    size_t count;
    float *rows;
    uint64_t *frames;
    uint64_t sent; /* the frame at which the latest weights went out */
    uint64_t end;  /* of the training, or COUNT_UNSET */
    unsigned upsets;
};

struct advice {
    bool sends;
    float *weights;
    double gain; /* from the output to the target */
    double output_mean, target_mean;
    bool answered;     /* the output has followed a probe */
    struct event news; /* if it has a kind */
};

struct trainer;

struct trainer *trainer_new(size_t nodes);
void trainer_free(struct trainer *trainer);
void trainer_learn(struct trainer *trainer, const struct lesson *lesson, struct advice *advice);
