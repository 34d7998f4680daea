/* When a bench first shows a frame's input, and whether it does so through the drive's mask.
 * All times are in nodes after the start of a run's first frame. */
#pragma once

#include "core/framing/demodulator.h"

#define RESPONSE_LAGS 6 /* frames, of which 3 come before the run's own */
#define RESPONSE_TERMS (RESPONSE_LAGS * DEGREE)

/* The trace's cells, regressed on polynomials of the inputs around their frame. */
struct response_meter {
    struct frame_run run;
    size_t lags; /* 1 for a smooth input, whose frames cannot be told apart */
    float *terms;
    double inverse[RESPONSE_TERMS][RESPONSE_TERMS]; /* of the terms' products */
    float *gains; /* [terms + 1][cells of a frame]; the last row is the variance that is left */
    struct aperture narrow;
    uint64_t refusals; /* of the mask, lately: each try is another chance for a wrong one */
};

enum mask_verdict {
    MASK_WRONG,
    MASK_DOUBTFUL,
    MASK_VERIFIED,
};

struct mask_fit {
    enum mask_verdict verdict;
    double edge;  /* where the first node's response is half way up: the same in every capture */
    double clear; /* nothing of that response comes before this */
    bool inverted;
    double tail; /* what is left of that response a node later, as a share */
};

void response_meter_init(struct response_meter *meter, size_t nodes, double samples_per_node);
void response_meter_release(struct response_meter *meter);

REALTIME void response_measure(struct response_meter *meter, struct demodulator *demod,
                               const struct frame_run *run);

/* The first trace of a frame's input; NAN if it is not plain that there is none before, and
 * infinite if there is none at all. */
REALTIME double response_onset(struct response_meter *meter, struct demodulator *demod);
/* The first trace of a sync pattern, near the start of `run`; its frames are nodes. */
REALTIME double response_sync_onset(struct response_meter *meter, struct demodulator *demod,
                                    const struct frame_run *run, const float *bits);

/* Tries the mask around an onset. This spends the measurement. */
REALTIME struct mask_fit response_fit_mask(struct response_meter *meter, struct demodulator *demod,
                                           double onset);
/* The nodes that the mask's first strong value comes after the start of a frame. */
REALTIME size_t response_weak_nodes(const struct demodulator *demod);
