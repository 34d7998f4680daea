#include "core/framing/leak.h"

#include <string.h>

#define LAGS 8
#define MIXED_LAGS 4
#define FEWEST_TESTED 150 /* frames */

/* The terms of the regression, and after them the next input. */
enum {
    LINEAR_TERMS = 1 + LAGS,
    PAST_TERMS = LINEAR_TERMS + MIXED_LAGS * (MIXED_LAGS + 3) / 2,
    TESTED_NODES = MAX_UNKNOWNS - 1 - PAST_TERMS, /* the last of a frame, which leak first */
    NEXT_INPUT = MAX_UNKNOWNS - 1,
};

static void list_past(const float *newest, float *terms)
{
    *terms++ = 1;
    for (size_t i = 0; i < LAGS; i++)
        *terms++ = *(newest - i);
    for (size_t i = 0; i < MIXED_LAGS; i++) {
        for (size_t j = 0; j <= i; j++)
            *terms++ = *(newest - i) * *(newest - j);
        *terms++ = *(newest - i) * *(newest - i) * *(newest - i);
    }
}

/* The variance of the next input that the first terms leave. */
static double unexplained(float sums[MAX_UNKNOWNS][MAX_UNKNOWNS], size_t terms, size_t frames)
{
    double gram[MAX_UNKNOWNS][MAX_UNKNOWNS], model[MAX_UNKNOWNS];
    for (size_t i = 0; i < terms; i++) {
        for (size_t j = 0; j <= i; j++)
            gram[i][j] = sums[i][j];
        model[i] = sums[NEXT_INPUT][i];
    }
    solve_normal_equations(gram[0], MAX_UNKNOWNS, terms, 1e-5, model);
    double left = sums[NEXT_INPUT][NEXT_INPUT];
    for (size_t i = 0; i < terms; i++)
        left -= model[i] * sums[NEXT_INPUT][i];
    return left / (double)(frames - terms);
}

bool leak_shows(struct demodulator *demod, const struct frame_run *run,
                const struct aperture *aperture, const struct aperture *last)
{
    const size_t frames = min_count(run->frames, demod->tap.task->period);
    const size_t count = min_count(demod->nodes, TESTED_NODES);
    if (frames < FEWEST_TESTED || demod->smooth)
        return false;
    float inputs[LAGS + MAX_SURVEY_FRAMES], origin = 0, sums[MAX_UNKNOWNS][MAX_UNKNOWNS] = {{0}};
    struct input_tap tap = demod->tap;
    tap.products = false;
    input_tap_read(&tap, run->timing.position - (LAGS - 1), LAGS + frames, inputs);
    struct polynomial basis[DEGREE];
    basis_fit(basis, inputs, LAGS + frames);
    for (size_t i = 0; i < LAGS + frames; i++)
        inputs[i] = polynomial_at(basis, inputs[i]);
    for (size_t i = 0; i < frames; i++) {
        const struct timing timing = timing_after(run->timing, (int64_t)i);
        float terms[MAX_UNKNOWNS] = {[NEXT_INPUT] = inputs[i + LAGS]}, *states = demod->cells;
        list_past(inputs + i + LAGS - 1, terms);
        aperture_apply(aperture, &demod->store, run->channel, &timing,
                       (double)(demod->nodes - count), 1, count - 1, NULL, states);
        states[count - 1] = aperture_apply_one(last, &demod->store, run->channel, &timing,
                                               (double)demod->nodes - 1);
        origin = i == 0 ? states[0] : origin;
        for (size_t node = 0; node < count; node++)
            terms[PAST_TERMS + node] = states[node] - (node ? states[node - 1] : origin);
        demod->store.kernels->add_scaled(terms, MAX_UNKNOWNS, terms, MAX_UNKNOWNS, sums[0],
                                         MAX_UNKNOWNS);
    }
    /* By chance, k more terms change the variance by a share of sqrt(2 k) / frames. */
    const double linear = unexplained(sums, LINEAR_TERMS, frames);
    const double past = unexplained(sums, PAST_TERMS, frames);
    const double spare = (double)(frames - MAX_UNKNOWNS);
    return past > linear * (1 - 4 * sqrt(2.0 * (PAST_TERMS - LINEAR_TERMS)) / spare) &&
           unexplained(sums, PAST_TERMS + count, frames) <
               past * (1 - (6 * sqrt(2 * (double)count) + 15) / spare);
}
