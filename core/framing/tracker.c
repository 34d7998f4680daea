#include "core/framing/tracker.h"

#include <math.h>
#include <string.h>

/* Earlier inputs are fitted too, only so that their echoes do not count as noise. */
enum {
    LAGS = HISTORY,
    EARLY = LAGS,
    PROMPT
};
#define RIDGE 0.25 /* large, since a smooth input says little about which lag is which */

#define EARLY_SHARE 0.47
#define NODES_PER_IMBALANCE 1.4 /* true within a factor of 2, from no filter to a slow one */

#define SMALLEST_JUMP 0.07 /* nodes */
#define LARGEST_ERROR 0.55
#define SLOW_SLIDE 0.09 /* samples between two corrections */
#define LEAST_SCATTER 1e-6
#define QUIET 0.05 /* of the usual power */

/* Of a second-order loop: the shares of an error that go to the phase and to the rate. */
struct loop_gains {
    double phase, rate;
};
static const struct loop_gains steady = {0.18, 0.015}, chasing = {0.65, 0.22},
                               creeping = {0.6, 0.015};

void timing_error_add(struct product_sums *moments, struct gauge *gauge,
                      const struct timing *timing, const float history[HISTORY])
{
    float terms[MOMENT_TERMS] = {
        [EARLY] = gauge_read(gauge, &gauge->whole_node, timing, -0.5),
        [PROMPT] = gauge_read(gauge, &gauge->whole_node, timing, 0),
    };
    memcpy(terms, history, LAGS * sizeof *terms);
    gauge->store.kernels->add_products(terms, moments->sums);
}

struct timing_error timing_error_of(const struct product_sums *moments)
{
    double newest[LAGS] = {
        1}; /* becomes the row of the inverse that gives the newest input's gain */
    solve_normal_equations(moments->sums[0], MOMENT_TERMS, LAGS, RIDGE, newest);
    double early = 0, prompt = 0;
    for (size_t i = 0; i < LAGS; i++) {
        early += newest[i] * moments->sums[EARLY][i];
        prompt += newest[i] * moments->sums[PROMPT][i];
    }
    /* Where the input is predictable, the ridge shares its gain out among the lags. */
    double kept = 0;
    for (size_t i = 0; i < LAGS; i++)
        kept += newest[i] * moments->sums[0][i];
    const double sum = early + prompt;
    if (sum == 0 || kept <= 0)
        return (struct timing_error){0};
    const double late = NODES_PER_IMBALANCE * (early - EARLY_SHARE * prompt) / sum;
    return (struct timing_error){fmax(-1, fmin(late, 1)), sum / kept, moments->sums[0][0]};
}

void tracker_start(struct tracker *tracker, double scatter, double power)
{
    *tracker = (struct tracker){
        .scatter = 1.5 * scatter * scatter,
        .usual_power = power * TRACKER_READINGS,
    };
}

/* A jump may be split between two errors. */
static bool jumped(const struct tracker *tracker, double late, double samples_per_node)
{
    const double noise = 6 * sqrt(2 * tracker->scatter);
    const double swing = timing_swing(samples_per_node);
    return fabs(late - tracker->errors[1]) > fmax(fmax(SMALLEST_JUMP, 2.4 * swing), noise) ||
           fabs(late) > fmax(LARGEST_ERROR + swing, noise);
}

static struct loop_gains choose_gains(const struct tracker *tracker, const struct timing *timing,
                                      size_t frames)
{
    /* A swing too slow to average out must not wind up the rate. Following it in phase is right:
     * the error swings just when a sample crosses an edge. */
    const double slid = fabs(remainder(timing->node, 1)) * (double)(frames * timing->nodes);
    const double swing = slid < 3 * SLOW_SLIDE ? timing_swing(timing->node) : 0;
    const struct loop_gains calm =
        swing > SMALLEST_JUMP / 2 && slid < SLOW_SLIDE ? creeping : steady;
    /* Errors that keep their sign mean a drifting clock, which a quicker loop follows closer. */
    const double lag = fmax(fabs(tracker->lag) - swing / 2, 0);
    const double excess = lag * lag / (tracker->scatter + LEAST_SCATTER);
    const double haste = excess * excess / (excess * excess + 1);
    return (struct loop_gains){calm.phase + haste * (chasing.phase - calm.phase),
                               calm.rate + haste * (chasing.rate - calm.rate)};
}

bool tracker_correct(struct tracker *tracker, struct timing *timing, size_t frames)
{
    const struct timing_error error = timing_error_of(&tracker->moments);
    tracker->moments = (struct product_sums){0};
    if (!(error.power > QUIET * tracker->usual_power))
        return true;
    if (jumped(tracker, error.late, timing->node))
        return false;

    const double change = error.late - tracker->errors[0];
    tracker->scatter += (change * change / 2 - tracker->scatter) / 32;
    tracker->lag += (error.late - tracker->lag) / 6;
    tracker->errors[1] = tracker->errors[0];
    tracker->errors[0] = error.late;

    const struct loop_gains gains = choose_gains(tracker, timing, frames);
    timing_shift(timing, -gains.phase * error.late * timing->node);
    timing->node *= 1 - gains.rate * error.late / (double)(frames * timing->nodes);
    return true;
}
