/* Follows the ADC's clock, on any response. It learns the strongest pattern that the input leaves
 * in a frame, and steers the timing until frames show none of that pattern's slope. */
#pragma once

#include "core/framing/demodulator.h"

#define TRACKED_NODES 128 /* of a longer frame, only the first are measured */
#define TRACKER_CELLS (2 * TRACKED_NODES + ROW_ALIGNMENT)
#define TRACKER_READINGS 16 /* frames that are measured for each correction */
#define MAX_CLOCK_FIT 1.2e-3

/* With few samples a node, an edge shows only when a sample is near it. So as the samples slide
 * across the nodes, a measured timing swings by up to this many nodes. */
static inline double timing_swing(double samples_per_node)
{
    return 1 / (samples_per_node * samples_per_node);
}

/* The cells of a frame hold about feature(u) times `pattern`. */
struct discriminator {
    struct polynomial feature;
    size_t cells; /* from half a node before the frame */
    float pattern[TRACKER_CELLS];
    float in_phase[TRACKER_CELLS], quadrature[TRACKER_CELLS]; /* weigh the means behind the cells */
    double bias, nodes_per_ratio;
};

/* From then on the run's timing counts as right. False if the trace shows no timing. */
REALTIME bool discriminator_learn(struct discriminator *discriminator, struct demodulator *demod,
                                  const struct frame_run *run);

/* Writes the places, within two frames of the run's timing, that show the pattern, in nodes and the
 * earliest first. `folds` is scratch for 24 values a node. Returns how many. */
#define MAX_ALIGNMENTS 4
REALTIME size_t discriminator_align(const struct discriminator *discriminator,
                                    struct demodulator *demod, const struct frame_run *run,
                                    float *folds, double places[MAX_ALIGNMENTS]);

/* `history` is the feature of the latest inputs, newest first. */
REALTIME void discriminator_add(const struct discriminator *discriminator,
                                struct demodulator *demod, const struct timing *timing,
                                const float history[HISTORY], struct product_sums *moments);

/* Writes the feature of `count` inputs from frame `first`. */
REALTIME void discriminator_features(const struct discriminator *discriminator,
                                     struct demodulator *demod, int64_t first, size_t count,
                                     float *features);

/* The history of the frame whose value is *newest, in an array that runs forwards. */
static inline void history_load(float history[HISTORY], const float *newest)
{
    for (size_t i = 0; i < HISTORY; i++)
        history[i] = *(newest - i);
}

struct clock_fit {
    struct frame_run run; /* the frames that follow the drive */
    double scatter;       /* of the timing errors of TRACKER_READINGS frames, in nodes */
    bool inverted;        /* against the pattern */
};

/* Fits the clock to the part of `rough` that follows the drive, and to as many frames after it as
 * do, up to `most` in all. `known_node` is the rate from an earlier lock, or 0. */
REALTIME bool clock_fit(struct clock_fit *fit, const struct discriminator *discriminator,
                        struct demodulator *demod, const struct frame_run *rough, size_t most,
                        double known_node);

struct tracker {
    struct product_sums moments;
    double scatter;   /* the variance of an error */
    double errors[2]; /* the last two, newest first */
    double gain;      /* the usual one; 0 at first */
    double lag;       /* their recent mean */
};

REALTIME void tracker_start(struct tracker *tracker, double scatter);
/* Corrects `timing` by the errors added since the last call, `frames` ago. False if they jumped. */
REALTIME bool tracker_correct(struct tracker *tracker, const struct discriminator *discriminator,
                              struct timing *timing, size_t frames);
