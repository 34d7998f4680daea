/* Finds the frames in a trace without knowing the input. The output of a filter matched to the
 * mask is large once a frame; its power is folded at each possible rate of the clock. */
#pragma once

#include "core/framing/demodulator.h"

#define COMB_MAX_CLOCK_ERROR 500e-6

struct comb {
    float *nodes;      /* averages over a node */
    float *matched[2]; /* the filter's output at each node, and half a node later */
    float *power;      /* [2][nodes in a frame] */
};

struct comb_result {
    struct timing timing; /* good to a quarter of a node, but perhaps of an echo; no position yet */
    float memory;         /* the share of each node that was taken from the next, to sharpen it */
    bool flat;            /* the trace does not vary at all */
    bool clear;           /* the frames stand out from the noise */
    bool steady;          /* and in the same place in both halves of the window */
};

void comb_init(struct comb *comb, size_t nodes, size_t max_frames);
void comb_release(struct comb *comb);

/* It reads `frames` + 1 frames from sample `from`. */
REALTIME struct comb_result comb_search(struct comb *comb, struct demodulator *demod, int64_t from,
                                        size_t frames);
