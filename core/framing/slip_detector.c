#include "core/framing/slip_detector.h"

#include <math.h>
#include <string.h>

enum {
    LINEAR = HISTORY,
    SQUARE,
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
#define OUTLYING_SURPRISE 12.0 /* Gaussian noise passes it once in 2000 frames */
#define TRAINING_ROUNDS 4

#define PROBE_RIDGE 0.01 /* so that it outlasts a drift of the bench */

/* On the first state and the steps between the others, which a slow filter leaves less alike. */
void probe_learn(float *probe, struct demodulator *demod, const struct aperture *aperture,
                 const struct frame_run *run, const float *features)
{
    const size_t count = min_count(probe_nodes(demod->nodes), run->frames / 6);
    float sums[MAX_UNKNOWNS + 2][MAX_UNKNOWNS] = {{0}}, origin = 0;
    for (size_t frame = 0; frame < run->frames; frame++) {
        const struct timing timing = timing_after(run->timing, (int64_t)frame);
        float steps[MAX_UNKNOWNS + 2] = {0};
        probe_read(NULL, demod, aperture, &timing);
        origin = frame == 0 ? demod->cells[0] : origin;
        for (size_t i = 0; i < count; i++)
            steps[i] = demod->cells[i] - (i ? demod->cells[i - 1] : origin);
        float weights[MAX_UNKNOWNS + 2] = {1, features[frame]};
        memcpy(weights + 2, steps, count * sizeof *steps);
        demod->store.kernels->add_scaled(steps, count, weights, count + 2, sums[0], MAX_UNKNOWNS);
    }
    double gram[MAX_UNKNOWNS][MAX_UNKNOWNS], weights[MAX_UNKNOWNS + 1] = {0};
    const double mean = mean_of(features, run->frames);
    for (size_t i = 0; i < count; i++) {
        weights[i] = sums[1][i] - mean * sums[0][i];
        for (size_t j = 0; j <= i; j++)
            gram[i][j] = sums[2 + i][j] - (double)sums[0][i] * sums[0][j] / (double)run->frames;
    }
    solve_normal_equations(gram[0], MAX_UNKNOWNS, count, PROBE_RIDGE, weights);
    for (size_t i = 0; i < probe_nodes(demod->nodes); i++)
        probe[i] = (float)(weights[i] - weights[i + 1]);
}

void slip_detector_restart(struct slip_detector *detector, const struct demodulator *demod)
{
    *detector = (struct slip_detector){
        .kernels = demod->store.kernels,
        .fine_share = FINE_SHARE + 0.15 * timing_swing(demod->nominal),
    };
    slip_detector_calm(detector);
}

static double squared(double value)
{
    return value * value;
}

static void list_terms(const struct input_history *history, float *terms)
{
    memcpy(terms, history->features, HISTORY * sizeof *terms);
    terms[LINEAR] = history->scaled;
    terms[SQUARE] = history->scaled * history->scaled;
    terms[ONE] = 1;
}

void slip_detector_learn(struct slip_detector *detector, const struct input_history *history,
                         float reading)
{
    /* The model's lags could take up a shift before it is proven. */
    if (slip_detector_unease(detector) > SUSPICIOUS)
        return;
    float terms[MOMENT_TERMS] = {[READING] = reading};
    list_terms(history, terms);
    detector->kernels->add_products(terms, detector->moments.sums);
}

static double variance_of(const struct product_sums *moments, size_t term)
{
    const double count = moments->sums[ONE][ONE], mean = moments->sums[ONE][term] / count;
    return moments->sums[term][term] / count - mean * mean;
}

static double gross_noise(const struct slip_detector *detector, double power)
{
    return detector->noise + squared(GROSS_SHARE) * power;
}

static double fine_noise(const struct slip_detector *detector, double power)
{
    return LINGERING * detector->noise + squared(detector->fine_share) * power;
}

static void fit(struct slip_detector *detector)
{
    const struct product_sums *moments = &detector->moments;
    const double *products = moments->sums[READING], count = moments->sums[ONE][ONE];
    const double unexplained = moments_fit(moments, TERMS, READING, detector->model);
    const double variance = variance_of(moments, READING);
    detector->mean = products[ONE] / count;
    detector->noise = fmax(unexplained / (count - TERMS), 1e-6 * variance);
    detector->signal = fmax(variance - detector->noise, 0);
    detector->negligible = LEAST_EXPECTED * gross_noise(detector, detector->signal);
}

bool slip_detector_refit(struct slip_detector *detector)
{
    if (detector->moments.sums[ONE][ONE] < FEWEST_READINGS)
        return true;
    const double spread = variance_of(&detector->moments, 0);
    if (detector->trained && spread < QUIET * detector->usual_spread)
        return true;
    fit(detector);
    if (!detector->trained)
        detector->usual_spread = spread;
    detector->trained = true;
    for (size_t i = 0; i < MOMENT_TERMS; i++) {
        for (size_t j = 0; j < MOMENT_TERMS; j++)
            detector->moments.sums[i][j] *= FADING;
    }
    return slip_detector_correlation(detector) > LEAST_CORRELATION;
}

static double predict(const struct slip_detector *detector, const struct input_history *history)
{
    const double *model = detector->model, scaled = history->scaled;
    const float *features = history->features;
    return (model[0] * features[0] + model[1] * features[1]) +
           (model[2] * features[2] + model[3] * features[3]) +
           (model[ONE] + scaled * (model[LINEAR] + scaled * model[SQUARE]));
}

/* A few frames that lack their drive would count as the bench's noise, and so pass as aligned. Each
 * round therefore learns only from the frames that the last one's model expected. */
bool slip_detector_train(struct slip_detector *detector, const struct demodulator *demod,
                         const struct input_history *histories, const float *readings, size_t count)
{
    struct slip_detector last = {.trained = false};
    size_t learned = SIZE_MAX;
    for (size_t round = 0; round < TRAINING_ROUNDS; round++) {
        const size_t before = learned;
        slip_detector_restart(detector, demod);
        for (size_t i = learned = 0; i < count; i++) {
            const double prediction = predict(&last, histories + i);
            const double power = last.signal + squared(prediction - last.mean);
            if (last.trained &&
                squared(readings[i] - prediction) > OUTLYING_SURPRISE * gross_noise(&last, power))
                continue;
            slip_detector_learn(detector, histories + i, readings[i]);
            learned++;
        }
        if (!slip_detector_refit(detector) || !detector->trained)
            return false;
        if (learned == before)
            break;
        last = *detector;
    }
    return true;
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

static enum slip_verdict score(struct slip_detector *detector, double reading, double prediction,
                               double ahead, double behind)
{
    const double power = detector->signal + squared(prediction - detector->mean);
    const double per_gross = 1 / gross_noise(detector, power);
    const double surprise = squared(reading - prediction) * per_gross;
    /* On a noisy bench no error is large, but the mean then predicts better than the model does. */
    const double expected =
        least(EXPECTED_SURPRISE, squared(reading - detector->mean) * per_gross + LEAST_EXPECTED);
    const double per_fine = 1 / fine_noise(detector, power);
    detector->gross_score = accumulate(detector->gross_score, surprise - expected);
    detector->ahead_score = accumulate(detector->ahead_score, ahead * per_fine);
    detector->behind_score = accumulate(detector->behind_score, behind * per_fine);
    if (slip_detector_unease(detector) > 1)
        return VERDICT_SLIPPED;
    return surprise > WILD_SURPRISE ? VERDICT_WILD : VERDICT_ALIGNED;
}

enum slip_verdict slip_detector_judge(struct slip_detector *detector,
                                      const struct input_history *history, float reading)
{
    if (!detector->trained || fabsf(history->scaled) > 1.1F) {
        detector->last_error = detector->last_prediction = NAN;
        return VERDICT_ALIGNED;
    }
    const double prediction = predict(detector, history);
    const double error = reading - prediction, step = prediction - detector->last_prediction;
    const double ahead = shift_evidence(detector->last_error, step),
                 behind = shift_evidence(error, -step);
    const bool calm = slip_detector_is_calm(detector) && squared(error) < detector->negligible &&
                      ahead <= 0 && behind <= 0;
    const enum slip_verdict verdict =
        calm ? VERDICT_ALIGNED : score(detector, reading, prediction, ahead, behind);
    detector->last_error = error;
    detector->last_prediction = prediction;
    return verdict;
}

double slip_detector_correlation(const struct slip_detector *detector)
{
    return detector->signal > 0 ? sqrt(detector->signal / (detector->signal + detector->noise)) : 0;
}

double slip_detector_unease(const struct slip_detector *detector)
{
    return most(detector->gross_score, most(detector->ahead_score, detector->behind_score)) *
           (1 / ALARM);
}

void slip_detector_calm(struct slip_detector *detector)
{
    detector->gross_score = detector->ahead_score = detector->behind_score = 0;
    detector->last_error = detector->last_prediction = NAN;
}
