/* Follows the ADC's clock. The response to a node is read twice, on time and half a node early,
 * and the timing is steered until the early reading is a fixed share of the other. That holds on to
 * the leading edge, which the tail of a slow filter and the loop's echoes leave alone. */
#pragma once

#include "core/framing/demodulator.h"
#include "core/framing/slip_detector.h"

#define TRACKER_READINGS 16 /* frames that are measured for each correction */

/* What a few frames say about their timing. */
struct timing_error {
    double late;  /* nodes; it saturates at about 0.7 */
    double gain;  /* of the response; below 0 if that is inverted */
    double power; /* of the input: the sum of its squares */
};

REALTIME void timing_error_add(struct product_sums *moments, struct demodulator *demod,
                               const struct timing *timing, const float history[HISTORY]);
REALTIME struct timing_error timing_error_of(const struct product_sums *moments);

struct tracker {
    struct product_sums moments;
    double usual_power;
    double scatter;   /* the variance of an error */
    double errors[2]; /* the last two, newest first */
    double lag;       /* their recent mean */
};

/* `scatter` is a standard deviation in nodes, and `power` the input's mean square. */
REALTIME void tracker_start(struct tracker *tracker, double scatter, double power);
/* Corrects `timing` by the errors added since the last call, `frames` ago. False if they jumped. */
REALTIME bool tracker_correct(struct tracker *tracker, struct timing *timing, size_t frames);

/* Turns the rough timing of a search into a lock: fits the clock to as many frames as follow the
 * drive, and finds the first of them. */

#define SURVEY_MAX_FRAMES 2048
#define SURVEY_MAX_CLOCK_ERROR 1e-3

struct clock_fit {
    struct timing timing; /* of the first frame that follows the drive */
    size_t frames;        /* how many do */
    double scatter;       /* of the timing errors, in nodes */
    double power;         /* the input's mean square */
    bool inverted;
};

/* The search saw `seen` frames from `rough`, and the store has `held`. `known_node` is the clock's
 * rate from an earlier lock, or 0. False if too few frames follow the drive. */
REALTIME bool survey_clock(struct clock_fit *survey, struct demodulator *demod, struct timing rough,
                           size_t seen, size_t held, double known_node);

/* Trains the slip detector on the surveyed frames, and moves the survey's start back as far as the
 * slip detector lets it, but not before `earliest`. */
REALTIME bool survey_find_start(struct clock_fit *survey, struct demodulator *demod,
                                const struct aperture *aperture, struct slip_detector *detector,
                                int64_t earliest);
