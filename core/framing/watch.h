/* Notices misaligned frames. It predicts each frame's reading from the latest inputs, and adds up
 * the surprises, as a CUSUM test does. The prediction is close enough to show the loss of a whole
 * frame of a smooth input, which a correlation would miss. */
#pragma once

#include "core/framing/gauge.h"
#include "core/framing/moments.h"

struct watch {
    const struct framing_kernels *kernels;
    struct moments moments;
    double model[HISTORY + 1];  /* a gain for each input, and a constant */
    double mean, signal, noise; /* of the readings; the last two are variances */
    double usual_spread;        /* the input's variance */
    double tolerance;           /* errors of this share of a reading count as noise too */
    double score;
    bool trained;
};

enum verdict {
    VERDICT_ALIGNED,
    VERDICT_WILD, /* this frame is wrong, though it may be the only one */
    VERDICT_SLIPPED,
};

/* Forgets the model: it passes every frame until it has learned another. */
REALTIME void watch_restart(struct watch *watch, const struct gauge *gauge);
REALTIME void watch_learn(struct watch *watch, const float history[HISTORY], float reading);
/* Fits what was learned, and lets it fade a little. False if the readings do not follow the input.
 */
REALTIME bool watch_refit(struct watch *watch);
REALTIME enum verdict watch_judge(struct watch *watch, const float history[HISTORY], float reading);
/* Between the readings and their prediction. */
REALTIME double watch_correlation(const struct watch *watch);
/* Whether the last few frames were surprising, if not yet enough for the alarm. */
REALTIME bool watch_uneasy(const struct watch *watch);
