#include "core/framing/locator.h"

#include <kiss_fftr.h>
#include <stdlib.h>
#include <string.h>

#include "core/framing/regression.h"
#include "core/memory.h"

#define TAP_FRAMES 512
#define ROUNDING 1e-5        /* of a fit, by transforms in single precision */
#define DISTANCE_PENALTY 0.1 /* on the misfit, for each e-fold of distance */

void input_tap_init(struct input_tap *tap, struct task *task)
{
    const struct frame_shape shape = {0, task->inputs, task->targets};
    *tap = (struct input_tap){task, 0, block_new(&shape, TAP_FRAMES, 0)};
}

void input_tap_release(struct input_tap *tap)
{
    block_free(tap->rows);
}

static void read_inputs(struct input_tap *tap, int64_t first, size_t count, float *out)
{
    struct task *task = tap->task;
    struct block *rows = tap->rows;
    memset(out, 0, count * sizeof *out);
    for (size_t done = first < 0 ? (size_t)-first : 0; done < count; done += TAP_FRAMES) {
        const uint64_t frame = (uint64_t)first + done;
        if (frame >= task->length)
            return;
        const size_t frames = min_count(min_count(TAP_FRAMES, count - done), task->length - frame);
        task_fill(task, frame, frames, rows->inputs, rows->targets, rows->flags);
        for (size_t i = 0; i < frames; i++) {
            const float value = rows->inputs[i * task->inputs + tap->input];
            out[done + i] = isfinite(value) ? value : 0;
        }
    }
}

void input_tap_read(struct input_tap *tap, int64_t first, size_t count, float *out)
{
    float before = 0;
    if (tap->products)
        read_inputs(tap, first - 1, 1, &before);
    read_inputs(tap, first, count, out);
    for (size_t i = 0; tap->products && i < count; i++) {
        const float input = out[i];
        out[i] *= before;
        before = input;
    }
}

static kiss_fftr_cfg plan_new(size_t size, bool inverse)
{
    size_t bytes = 0;
    kiss_fftr_alloc((int)size, inverse, NULL, &bytes);
    return kiss_fftr_alloc((int)size, inverse, memory_new(1, bytes), &bytes);
}

void locator_init(struct locator *locator, size_t max_readings)
{
    size_t size = 2048; /* for a power of 2, the library needs no scratch memory */
    while (size < 4 * max_readings)
        size *= 2;
    *locator = (struct locator){
        .size = size,
        .span = size - max_readings - 2,
        .sequence = NEW_ARRAY(float, size + APERTURE_GROUP),
        .signal = NEW_ARRAY(float, size),
        .fits = NEW_ARRAY(float, size),
        .pattern = NEW_ARRAY(float complex, size / 2 + 1),
        .work = NEW_ARRAY(float complex, size / 2 + 1),
        .forward = plan_new(size, false),
        .inverse = plan_new(size, true),
    };
}

void locator_release(struct locator *locator)
{
    free(locator->sequence);
    free(locator->signal);
    free(locator->fits);
    free(locator->pattern);
    free(locator->work);
    free(locator->forward);
    free(locator->inverse);
}

/* Transforms count - 1 values, whitened and with no mean, which it leaves in `plain`. Returns the
 * sum of their squares. */
static double transform(struct locator *locator, const float *values, size_t count, float *plain,
                        float complex *spectrum)
{
    memset(plain, 0, locator->size * sizeof *plain);
    for (size_t i = 0; i + 1 < count; i++)
        plain[i] = values[i + 1] - locator->memory * values[i];
    const float mean = (float)mean_of(plain, count - 1);
    double squares = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        plain[i] -= mean;
        squares += (double)plain[i] * plain[i];
    }
    kiss_fftr(locator->forward, plain, (kiss_fft_cpx *)spectrum);
    return squares;
}

void locator_listen(struct locator *locator, const float *readings, size_t count, float memory)
{
    locator->count = count - 1;
    locator->memory = memory;
    const double squares = transform(locator, readings, count, locator->signal, locator->pattern);
    const float scale = squares > 0 ? (float)(1 / (sqrt(squares) * (double)locator->size)) : 0;
    for (size_t i = 0; i <= locator->size / 2; i++)
        locator->pattern[i] = conjf(locator->pattern[i]) * scale;
}

const float *locator_fits(struct locator *locator, size_t positions)
{
    const size_t count = locator->count;
    float *values = locator->fits; /* each is replaced once it has left the running sums */
    const double total = transform(locator, locator->sequence, locator_length(locator, positions),
                                   values, locator->work);
    for (size_t i = 0; i <= locator->size / 2; i++)
        locator->work[i] *= locator->pattern[i];
    kiss_fftri(locator->inverse, (const kiss_fft_cpx *)locator->work, locator->signal);

    double sum = 0, squares = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        sum += values[i];
        squares += (double)values[i] * values[i];
    }
    for (size_t i = 0; i < positions + 2; i++) {
        const double entering = values[i + count - 1], leaving = values[i];
        sum += entering;
        squares += entering * entering;
        const double spread = squares - sum * sum / (double)count, product = locator->signal[i];
        values[i] = spread > 1e-6 * total ? (float)(product * product / spread) : 0;
        sum -= leaving;
        squares -= leaving * leaving;
    }
    return values + 1;
}

void locator_try(struct locator *locator, const struct location_query *query, struct location *best)
{
    const float *fit = locator_fits(locator, query->positions);
    const double by_chance = fmax(mean_of(fit, query->positions), 1 / (double)locator->count);
    const double enough = fmin(query->significance * by_chance, query->outright);
    for (int64_t i = 0; i < (int64_t)query->positions; i++, fit++) {
        if (fit[0] <= enough || fit[0] < fit[-1] || fit[0] < fit[1])
            continue;
        const double misfit = fmax(1 - fit[0], 0) + ROUNDING;
        const double distance = (double)llabs(query->first + i - query->likeliest);
        /* Between poor fits, a small difference in the misfit is a large one in the evidence. */
        const double cost =
            (misfit + query->tolerance) / fit[0] * (1 + DISTANCE_PENALTY * log1p(distance));
        if (cost < best->cost)
            *best = (struct location){query->first + i, misfit, 1 - fmaxf(fit[-1], fit[1]), cost,
                                      locator->signal[i + 1] < 0};
    }
}

/* By a likelihood ratio of e^10; or, where the errors hang together, by a factor of 3. */
bool location_is_sharp(const struct location *location, size_t independent_readings)
{
    const double ratio = location->beside / location->misfit;
    return ratio > 3 || log(ratio) * (double)independent_readings > 20;
}
