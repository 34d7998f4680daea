#include "core/framing/watch.h"

#include <math.h>
#include <string.h>

enum {
    ONE = HISTORY,
    READING,
    TERMS = READING
};
#define RIDGE 1e-7
#define FADING 0.9
#define FEWEST_READINGS 24
#define LEAST_CORRELATION 0.4
#define QUIET 0.05 /* of the input's usual variance */

/* Surprises are squared errors, in units of the noise. */
#define GAIN_TOLERANCE 0.012
#define EXPECTED_SURPRISE 7.0
#define LARGEST_SURPRISE 30.0 /* so that no one frame raises the alarm */
#define WILD_SURPRISE 100.0
#define ALARM 100.0

void watch_restart(struct watch *watch, const struct gauge *gauge)
{
    *watch = (struct watch){
        .kernels = gauge->store.kernels,
        .tolerance = GAIN_TOLERANCE + 0.15 * timing_swing(gauge->nominal),
    };
}

void watch_learn(struct watch *watch, const float history[HISTORY], float reading)
{
    float terms[MOMENT_TERMS] = {[ONE] = 1, [READING] = reading};
    memcpy(terms, history, HISTORY * sizeof *terms);
    watch->kernels->add_products(terms, watch->moments.sums);
}

static double variance_of(const struct moments *moments, size_t term)
{
    const double count = moments->sums[ONE][ONE], mean = moments->sums[ONE][term] / count;
    return moments->sums[term][term] / count - mean * mean;
}

static void fit(struct watch *watch)
{
    const struct moments *moments = &watch->moments;
    const double *products = moments->sums[READING], count = moments->sums[ONE][ONE];
    memcpy(watch->model, products, sizeof watch->model);
    solve_normal_equations(moments->sums[0], MOMENT_TERMS, TERMS, RIDGE, watch->model);
    double unexplained = products[READING];
    for (size_t i = 0; i < TERMS; i++)
        unexplained -= watch->model[i] * products[i];
    const double variance = variance_of(moments, READING);
    watch->mean = products[ONE] / count;
    watch->noise = fmax(unexplained / (count - TERMS), 1e-6 * variance);
    watch->signal = fmax(variance - watch->noise, 0);
}

bool watch_refit(struct watch *watch)
{
    if (watch->moments.sums[ONE][ONE] < FEWEST_READINGS)
        return true;
    const double spread = variance_of(&watch->moments, 0);
    if (watch->trained && spread < QUIET * watch->usual_spread)
        return true;
    fit(watch);
    if (!watch->trained)
        watch->usual_spread = spread;
    watch->trained = true;
    for (size_t i = 0; i < MOMENT_TERMS; i++) {
        for (size_t j = 0; j < MOMENT_TERMS; j++)
            watch->moments.sums[i][j] *= FADING;
    }
    return watch_correlation(watch) > LEAST_CORRELATION;
}

static double least(double a, double b)
{
    return a < b ? a : b;
}

enum verdict watch_judge(struct watch *watch, const float history[HISTORY], float reading)
{
    if (!watch->trained)
        return VERDICT_ALIGNED;
    double predicted = watch->model[ONE];
    for (size_t i = 0; i < HISTORY; i++)
        predicted += watch->model[i] * history[i];
    const double error = reading - predicted, swing = reading - watch->mean;
    const double slack = watch->tolerance * predicted;
    const double per_noise = 1 / (watch->noise + slack * slack);
    const double surprise = error * error * per_noise;

    /* On a noisy bench no error is large, but the mean then predicts better than the model does. */
    const double expected = least(EXPECTED_SURPRISE, swing * swing * per_noise + 0.25);
    const double score = watch->score + least(surprise, LARGEST_SURPRISE) - expected;
    watch->score = score > 0 ? score : 0;
    if (score > ALARM)
        return VERDICT_SLIPPED;
    const bool wild = surprise > WILD_SURPRISE && error * error > 0.1 * watch->signal;
    return wild ? VERDICT_WILD : VERDICT_ALIGNED;
}

double watch_correlation(const struct watch *watch)
{
    return watch->signal > 0 ? sqrt(watch->signal / (watch->signal + watch->noise)) : 0;
}

bool watch_uneasy(const struct watch *watch)
{
    return watch->score > ALARM / 4;
}
