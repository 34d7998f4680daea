/* Follows the ADC's clock. The response to a node is read twice, on time and half a node early,
 * and the timing is steered until the early reading is a fixed share of the other. That holds on to
 * the leading edge, which the tail of a slow filter and the loop's echoes leave alone. */
#pragma once

#include "core/framing/gauge.h"
#include "core/framing/moments.h"

#define TRACKER_READINGS 16 /* frames that are measured for each correction */

/* What a few frames say about their timing. */
struct timing_error {
    double late;  /* nodes; it saturates at about 0.7 */
    double gain;  /* of the response; below 0 if that is inverted */
    double power; /* of the input: the sum of its squares */
};

REALTIME void timing_error_add(struct product_sums *moments, struct gauge *gauge,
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
