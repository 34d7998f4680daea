/* Notices misaligned frames. One weighted sum of a frame's states is a *reading* of its input. The
 * detector predicts that from the latest inputs, and keeps CUSUM scores: one for errors too large
 * to be the bench's nonlinearity, and one each for readings that fit the next or the last frame
 * better, as when a whole frame of a smooth input is lost. */
#pragma once

#include "core/framing/tracker.h"

/* Fits the weights with which a run's states, cut by `aperture`, read `features`. */
REALTIME void probe_learn(float *probe, struct demodulator *demod, const struct aperture *aperture,
                          const struct frame_run *run, const float *features);

static inline size_t probe_nodes(size_t nodes)
{
    return nodes == 1 ? 1 : min_count(nodes - 1, MAX_UNKNOWNS); /* the last is cut differently */
}

static inline float probe_read(const float *probe, struct demodulator *demod,
                               const struct aperture *aperture, const struct timing *timing)
{
    return aperture_apply(aperture, &demod->store, 0, timing, 0, 1, probe_nodes(demod->nodes),
                          probe, demod->cells);
}

/* What is known of a frame's input. */
struct input_history {
    float features[HISTORY]; /* newest first */
    float scaled;            /* the newest, within [-1, 1] if the response was learned there */
};

struct slip_detector {
    const struct framing_kernels *kernels;
    struct product_sums moments;
    double model[MOMENT_TERMS - 1]; /* for each feature, the input, its square and 1 */
    double mean, signal, noise;     /* of the readings; the last two are variances */
    double usual_spread;            /* the input's variance */
    double fine_share; /* errors of this share of the signal count as noise in the shift scores */
    double negligible; /* a squared error below this could not raise the gross score */
    double gross_score, ahead_score, behind_score;
    double last_error, last_prediction; /* NAN at first */
    bool trained;
};

enum slip_verdict {
    VERDICT_ALIGNED,
    VERDICT_WILD, /* this frame is wrong, though it may be the only one */
    VERDICT_SLIPPED,
};

/* Forgets the model: it passes every frame until it has learned another. */
REALTIME void slip_detector_restart(struct slip_detector *detector,
                                    const struct demodulator *demod);
REALTIME void slip_detector_learn(struct slip_detector *detector,
                                  const struct input_history *history, float reading);
/* Starts afresh from a run of frames. False if the readings do not follow the input. */
REALTIME bool slip_detector_train(struct slip_detector *detector, const struct demodulator *demod,
                                  const struct input_history *histories, const float *readings,
                                  size_t count);
/* Fits what was learned, and lets it fade a little. False if the readings do not follow the input.
 */
REALTIME bool slip_detector_refit(struct slip_detector *detector);
REALTIME enum slip_verdict slip_detector_judge(struct slip_detector *detector,
                                               const struct input_history *history, float reading);
/* Between the readings and their prediction. */
REALTIME double slip_detector_correlation(const struct slip_detector *detector);
/* How near the alarm is, from 0 to 1. */
REALTIME double slip_detector_unease(const struct slip_detector *detector);
/* Clears the scores, and keeps the model. */
REALTIME void slip_detector_calm(struct slip_detector *detector);

static inline bool slip_detector_is_calm(const struct slip_detector *detector)
{
    return detector->gross_score + detector->ahead_score + detector->behind_score == 0;
}
