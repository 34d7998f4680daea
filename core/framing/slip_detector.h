/* Notices misaligned frames. It predicts each frame's reading from the latest inputs, and keeps
 * CUSUM scores: one for errors too large to be the bench's nonlinearity, and one each for readings
 * that fit the next or the last frame better, as when a whole frame of a smooth input is lost. */
#pragma once

#include "core/framing/demodulator.h"

struct slip_detector {
    const struct framing_kernels *kernels;
    struct product_sums moments;
    double model[MOMENT_TERMS - 1]; /* a gain for each input, a square, a cube and a constant */
    float middle, per_range;        /* of the task's input */
    double mean, signal, noise;     /* of the readings; the last two are variances */
    double usual_spread;            /* the input's variance */
    double fine_share; /* errors of this share of the signal count as noise in the shift scores */
    double negligible; /* a squared error below this could not raise the gross score */
    double gross_score, ahead_score, behind_score;
    double last_error, last_prediction; /* NAN at first */
    bool trained;
};

enum verdict {
    VERDICT_ALIGNED,
    VERDICT_WILD, /* this frame is wrong, though it may be the only one */
    VERDICT_SLIPPED,
};

/* Forgets the model: it passes every frame until it has learned another. */
REALTIME void slip_detector_restart(struct slip_detector *detector,
                                    const struct demodulator *demod);
REALTIME void slip_detector_learn(struct slip_detector *detector, const float history[HISTORY],
                                  float reading);
/* Fits what was learned, and lets it fade a little. False if the readings do not follow the input.
 */
REALTIME bool slip_detector_refit(struct slip_detector *detector);
REALTIME enum verdict slip_detector_judge(struct slip_detector *detector,
                                          const float history[HISTORY], float reading);
/* Between the readings and their prediction. */
REALTIME double slip_detector_correlation(const struct slip_detector *detector);
/* How near the alarm is, from 0 to 1. */
REALTIME double slip_detector_unease(const struct slip_detector *detector);
/* Clears the scores, and keeps the model. */
REALTIME void slip_detector_calm(struct slip_detector *detector);
