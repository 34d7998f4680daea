#include "core/framing/watch.h"

#include <math.h>
#include <string.h>

enum {
    SQUARE = HISTORY,
    CUBE,
    ONE,
    READING,
    TERMS = READING
};
#define FADING 0.9
#define FEWEST_READINGS 24
#define LEAST_CORRELATION 0.4
#define QUIET 0.05 /* of the input's usual variance */

/* Surprises are squared errors, in units of the noise. */
#define GROSS_SHARE 0.1 /* of the signal */
#define FINE_SHARE 0.01
#define LINGERING 1.5  /* a smooth input's errors are not independent */
#define SUSPICIOUS 0.3 /* of the alarm */
#define LEAST_EXPECTED 0.25
#define EXPECTED_SURPRISE 7.0
#define LARGEST_SURPRISE 30.0 /* so that no one frame raises the alarm */
#define WILD_SURPRISE 40.0
#define ALARM 100.0

void watch_restart(struct watch *watch, const struct gauge *gauge)
{
    const struct task *task = gauge->task;
    *watch = (struct watch){
        .kernels = gauge->store.kernels,
        .middle = (task->input_max + task->input_min) / 2,
        .per_range =
            task->input_max > task->input_min ? 1 / (task->input_max - task->input_min) : 0,
        .fine_share = FINE_SHARE + 0.15 * timing_swing(gauge->nominal),
    };
    watch_calm(watch);
}

static double squared(double value)
{
    return value * value;
}

static void list_terms(const struct watch *watch, const float history[HISTORY], float *terms)
{
    const float input = (history[0] - watch->middle) * watch->per_range;
    memcpy(terms, history, HISTORY * sizeof *terms);
    terms[SQUARE] = input * input;
    terms[CUBE] = input * input * input;
    terms[ONE] = 1;
}

void watch_learn(struct watch *watch, const float history[HISTORY], float reading)
{
    /* The model's lags could take up a shift before it is proven. */
    if (watch_unease(watch) > SUSPICIOUS)
        return;
    float terms[MOMENT_TERMS] = {[READING] = reading};
    list_terms(watch, history, terms);
    watch->kernels->add_products(terms, watch->moments.sums);
}

static double variance_of(const struct product_sums *moments, size_t term)
{
    const double count = moments->sums[ONE][ONE], mean = moments->sums[ONE][term] / count;
    return moments->sums[term][term] / count - mean * mean;
}

static double gross_noise(const struct watch *watch, double power)
{
    return watch->noise + squared(GROSS_SHARE) * power;
}

static double fine_noise(const struct watch *watch, double power)
{
    return LINGERING * watch->noise + squared(watch->fine_share) * power;
}

static void fit(struct watch *watch)
{
    const struct product_sums *moments = &watch->moments;
    const double *products = moments->sums[READING], count = moments->sums[ONE][ONE];
    const double unexplained = moments_fit(moments, TERMS, READING, watch->model);
    const double variance = variance_of(moments, READING);
    watch->mean = products[ONE] / count;
    watch->noise = fmax(unexplained / (count - TERMS), 1e-6 * variance);
    watch->signal = fmax(variance - watch->noise, 0);
    watch->negligible = LEAST_EXPECTED * gross_noise(watch, watch->signal);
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

static double most(double a, double b)
{
    return a > b ? a : b;
}

static double accumulate(double score, double evidence)
{
    score += least(evidence, LARGEST_SURPRISE);
    return score > 0 ? score : 0;
}

/* How much better a prediction that is `step` higher would fit, but not much more than a true shift
 * would make it. It is 0 if the step is NAN. */
static double shift_evidence(double error, double step)
{
    return isnan(step) ? 0 : least(step * (2 * error - step), 3 * step * step);
}

static enum verdict score(struct watch *watch, double reading, double prediction, double ahead,
                          double behind)
{
    const double power = watch->signal + squared(prediction - watch->mean);
    const double per_gross = 1 / gross_noise(watch, power);
    const double surprise = squared(reading - prediction) * per_gross;
    /* On a noisy bench no error is large, but the mean then predicts better than the model does. */
    const double expected =
        least(EXPECTED_SURPRISE, squared(reading - watch->mean) * per_gross + LEAST_EXPECTED);
    const double per_fine = 1 / fine_noise(watch, power);
    watch->gross_score = accumulate(watch->gross_score, surprise - expected);
    watch->ahead_score = accumulate(watch->ahead_score, ahead * per_fine);
    watch->behind_score = accumulate(watch->behind_score, behind * per_fine);
    if (watch_unease(watch) > 1)
        return VERDICT_SLIPPED;
    return surprise > WILD_SURPRISE ? VERDICT_WILD : VERDICT_ALIGNED;
}

enum verdict watch_judge(struct watch *watch, const float history[HISTORY], float reading)
{
    if (!watch->trained)
        return VERDICT_ALIGNED;
    float terms[TERMS];
    list_terms(watch, history, terms);
    double prediction = 0;
    for (size_t i = 0; i < TERMS; i++)
        prediction += watch->model[i] * terms[i];
    const double error = reading - prediction, step = prediction - watch->last_prediction;
    const double ahead = shift_evidence(watch->last_error, step),
                 behind = shift_evidence(error, -step);
    const bool calm = watch->gross_score + watch->ahead_score + watch->behind_score == 0 &&
                      squared(error) < watch->negligible && ahead <= 0 && behind <= 0;
    const enum verdict verdict =
        calm ? VERDICT_ALIGNED : score(watch, reading, prediction, ahead, behind);
    watch->last_error = error;
    watch->last_prediction = prediction;
    return verdict;
}

double watch_correlation(const struct watch *watch)
{
    return watch->signal > 0 ? sqrt(watch->signal / (watch->signal + watch->noise)) : 0;
}

double watch_unease(const struct watch *watch)
{
    return most(watch->gross_score, most(watch->ahead_score, watch->behind_score)) * (1 / ALARM);
}

void watch_calm(struct watch *watch)
{
    watch->gross_score = watch->ahead_score = watch->behind_score = 0;
    watch->last_error = watch->last_prediction = NAN;
}
