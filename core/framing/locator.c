#include "core/framing/locator.h"

#include <kiss_fftr.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/framing/demodulator.h"
#include "core/memory.h"

static kiss_fftr_cfg plan_new(size_t size, bool inverse)
{
    size_t bytes = 0;
    kiss_fftr_alloc((int)size, inverse, NULL, &bytes);
    return kiss_fftr_alloc((int)size, inverse, memory_new(1, bytes), &bytes);
}

void spectrum_init(struct spectrum *spectrum, size_t size)
{
    /* Its factors are 2, 3 and 5, for which the library needs no scratch memory. */
    size = (size_t)kiss_fftr_next_fast_size_real((int)size);
    const size_t bins = size / 2 + 1;
    *spectrum = (struct spectrum){
        .size = size,
        .bins = bins,
        .signal = NEW_ARRAY(float, size),
        .kept = NEW_ARRAY(float complex, bins),
        .work = NEW_ARRAY(float complex, bins),
        .forward = plan_new(size, false),
        .inverse = plan_new(size, true),
    };
}

void spectrum_release(struct spectrum *spectrum)
{
    free(spectrum->signal);
    free(spectrum->kept);
    free(spectrum->work);
    free(spectrum->forward);
    free(spectrum->inverse);
}

void spectrum_take(struct spectrum *spectrum, size_t count, float complex *into)
{
    memset(spectrum->signal + count, 0, (spectrum->size - count) * sizeof *spectrum->signal);
    kiss_fftr(spectrum->forward, spectrum->signal, (kiss_fft_cpx *)into);
}

void spectrum_correlate(struct spectrum *spectrum)
{
    const float scale = 1 / (float)spectrum->size;
    for (size_t i = 0; i < spectrum->bins; i++)
        spectrum->work[i] *= conjf(spectrum->kept[i]) * scale;
    kiss_fftri(spectrum->inverse, (const kiss_fft_cpx *)spectrum->work, spectrum->signal);
}

#define MAX_MEMORY 0.95

/* A fit is a squared correlation. It counts if it is this many times the mean one, which chance
 * does at one place in 10^12, or if it is high outright, since a smooth input fits at many. */
#define SIGNIFICANCE 50
#define HIGH_FIT 0.65
#define HIGH_FIT_FAR_AWAY 0.97

#define PERFECT_MISMATCH 0.003 /* differences below this mean nothing */
#define DISTANCE_PENALTY 0.2
#define RANK_HANDICAP 2000 /* frames */
#define POLARITY_PENALTY 2

size_t hints_blocks(const struct hints *hints, int64_t firsts[LOCATOR_HINTS])
{
    const int64_t *positions = hints->positions, before = LOCATOR_BLOCK / 4;
    size_t count = 0;
    for (size_t i = 0; i < LOCATOR_HINTS; i++) {
        bool covered = false;
        for (size_t j = 0; j < i; j++)
            covered = covered || llabs(positions[i] - positions[j]) < before / 2;
        if (!covered)
            firsts[count++] = positions[i] - before;
    }
    return count;
}

void locator_init(struct locator *locator, size_t max_readings)
{
    const size_t size = round_up(LOCATOR_BLOCK + max_readings + 2, 4096);
    spectrum_init(&locator->spectrum, size);
    locator->inputs = NEW_ARRAY(float, size + 1);
    locator->fits = NEW_ARRAY(float, LOCATOR_BLOCK + 2);
}

void locator_release(struct locator *locator)
{
    spectrum_release(&locator->spectrum);
    free(locator->inputs);
    free(locator->fits);
}

/* Writes count - 1 values with a mean of 0 and little memory, which make sharp peaks. Returns the
 * sum of their squares. */
static double whiten(const float *values, size_t count, float memory, float *out)
{
    for (size_t i = 0; i + 1 < count; i++)
        out[i] = values[i + 1] - memory * values[i];
    const float mean = (float)mean_of(out, count - 1);
    double squares = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        out[i] -= mean;
        squares += (double)out[i] * out[i];
    }
    return squares;
}

void locator_listen(struct locator *locator, const float *readings, size_t count, float memory)
{
    float *signal = locator->spectrum.signal;
    locator->count = count - 1;
    locator->memory = memory;
    const double squares = whiten(readings, count, locator->memory, signal);
    for (size_t i = 0; squares > 0 && i < locator->count; i++)
        signal[i] = (float)(signal[i] / sqrt(squares));
    spectrum_take(&locator->spectrum, locator->count, locator->spectrum.kept);
}

void locator_start(struct locator *locator, const float *readings, size_t count,
                   const struct hints *hints)
{
    locator_listen(locator, readings, count, (float)fmin(memory_of(readings, count), MAX_MEMORY));
    locator->hints = *hints;
    locator->best = (struct location){.cost = INFINITY};
}

const float *locator_fits(struct locator *locator, struct demodulator *demod, int64_t first,
                          size_t positions)
{
    first--;
    positions += 2;
    struct spectrum *spectrum = &locator->spectrum;
    const size_t count = locator->count, length = positions + count - 1;
    float *inputs = locator->inputs;
    demodulator_inputs(demod, first, length + 1, inputs);
    const double total = whiten(inputs, length + 1, locator->memory, inputs);
    memcpy(spectrum->signal, inputs, length * sizeof *inputs);
    spectrum_take(spectrum, length, spectrum->work);
    spectrum_correlate(spectrum);

    double sum = 0, squares = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        sum += inputs[i];
        squares += (double)inputs[i] * inputs[i];
    }
    for (size_t i = 0; i < positions; i++) {
        const double entering = inputs[i + count - 1], product = spectrum->signal[i];
        sum += entering;
        squares += entering * entering;
        const double spread = squares - sum * sum / (double)count;
        locator->fits[i] = spread > 1e-6 * total ? (float)(product * product / spread) : 0;
        sum -= inputs[i];
        squares -= (double)inputs[i] * inputs[i];
    }
    return locator->fits + 1;
}

static double distance_from_hints(const struct locator *locator, int64_t position)
{
    double distance = INFINITY;
    for (size_t i = 0; i < LOCATOR_HINTS; i++) {
        const double handicap = i > 0 && locator->hints.ranked ? RANK_HANDICAP : 0;
        distance =
            fmin(distance, fabs((double)(position - locator->hints.positions[i])) + handicap);
    }
    return distance;
}

static void consider(struct locator *locator, int64_t position, double fit, float product)
{
    struct location *best = &locator->best;
    if (best->candidates > 0 && position == best->position)
        return;
    const double distance = distance_from_hints(locator, position);
    const double mismatch = fmax(1 - fit, 0);
    const double cost = log(mismatch + PERFECT_MISMATCH) + DISTANCE_PENALTY * log1p(distance) +
                        (product * (float)locator->hints.polarity < 0 ? POLARITY_PENALTY : 0);
    if (cost < best->cost)
        *best = (struct location){position, mismatch, cost, best->candidates};
    best->candidates++;
}

void locator_try(struct locator *locator, struct demodulator *demod, int64_t first,
                 size_t positions)
{
    const float *fits = locator_fits(locator, demod, first, positions);
    const double by_chance = fmax(mean_of(fits, positions), 1 / (double)locator->count);
    const bool near =
        positions < LOCATOR_BLOCK || distance_from_hints(locator, first) <= LOCATOR_BLOCK;
    const double enough = fmin(SIGNIFICANCE * by_chance, near ? HIGH_FIT : HIGH_FIT_FAR_AWAY);
    for (int64_t i = 0; i < (int64_t)positions; i++) {
        if (fits[i] > enough && locator_is_peak(fits + i))
            consider(locator, first + i, fits[i], locator->spectrum.signal[i + 1]);
    }
}

bool locator_unrivalled(const struct locator *locator)
{
    return locator->best.candidates == 1 && locator->memory < SMOOTH_MEMORY;
}
