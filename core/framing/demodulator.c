#include "core/framing/demodulator.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define LONGEST_NODES (1 << 18)
/* The share of an input that its neighbours leave open. It is 1 for noise, 0.1 for the Santa Fe
 * laser, and below 1e-4 for Mackey-Glass, Lorenz and a sine. */
#define SMOOTH_INNOVATION 0.01

static size_t read_opening(struct demodulator *demod, float values[MAX_SURVEY_FRAMES])
{
    const size_t count = min_count(MAX_SURVEY_FRAMES, demod->tap.task->length);
    input_tap_read(&demod->tap, 0, count, values);
    return count;
}

static size_t liveliest_input(struct demodulator *demod, const struct drive *drive)
{
    size_t best = 0;
    double best_power = 0;
    for (size_t input = 0; drive->inputs > 1 && input < drive->inputs; input++) {
        float values[MAX_SURVEY_FRAMES];
        demod->tap.input = input;
        const size_t count = read_opening(demod, values);
        double changes = 0, weights = 0;
        for (size_t i = 1; i < count; i++)
            changes += pow(values[i] - values[i - 1], 2);
        for (size_t node = 0; node < drive->nodes; node++)
            weights += pow(drive->weights[input * drive->nodes + node], 2);
        if (changes * weights > best_power) {
            best = input;
            best_power = changes * weights;
        }
    }
    return best;
}

static bool input_is_smooth(struct demodulator *demod)
{
    float u[MAX_SURVEY_FRAMES];
    const size_t count = read_opening(demod, u);
    struct least_squares problem = {5};
    for (size_t i = 2; i + 2 < count; i++)
        least_squares_add(&problem, (double[]){1, u[i - 2], u[i - 1], u[i + 1], u[i + 2]}, u[i]);
    double model[FEW_UNKNOWNS];
    return least_squares_solve(&problem, 5, model) <
           SMOOTH_INNOVATION * least_squares_solve(&problem, 1, model);
}

void demodulator_init(struct demodulator *demod, const struct drive *drive, struct task *task,
                      double samples_per_node)
{
    const size_t nodes = drive->nodes;
    const size_t longest = max_count(128, min_count(512, LONGEST_NODES / nodes));
    *demod = (struct demodulator){
        .nodes = nodes,
        .nominal = samples_per_node,
        .mask = NEW_ARRAY(float, nodes),
        .twin = NEW_ARRAY(float, nodes),
        .longest = longest,
        .cells = NEW_ARRAY(float, max_count(2 * nodes * (longest + 8), 4 * SYNC_NODES) + 64),
    };
    aperture_init(&demod->whole_node, samples_per_node);
    input_tap_init(&demod->tap, task);
    demod->tap.input = liveliest_input(demod, drive);
    demod->smooth = input_is_smooth(demod);

    const float *weights = drive->weights + demod->tap.input * nodes;
    float peak = 0;
    for (size_t i = 0; i < nodes; i++)
        peak = fmaxf(peak, fabsf(weights[i]));
    for (size_t i = 0; peak > 0 && i < nodes; i++)
        demod->mask[i] = weights[i] / peak;
    memcpy(demod->twin, drive->twin + demod->tap.input * nodes, nodes * sizeof *demod->twin);
}

void demodulator_release(struct demodulator *demod)
{
    store_release(&demod->store);
    aperture_release(&demod->whole_node);
    input_tap_release(&demod->tap);
    free(demod->mask);
    free(demod->twin);
    free(demod->cells);
}

void demodulator_follow(struct demodulator *demod, const struct demodulator *from)
{
    demod->tap.task = from->tap.task;
    demod->tap.input = from->tap.input;
    demod->smooth = from->smooth;
    memcpy(demod->mask, from->mask, demod->nodes * sizeof *demod->mask);
    memcpy(demod->twin, from->twin, demod->nodes * sizeof *demod->twin);
}

size_t demodulator_frames(const struct demodulator *demod, const struct timing *timing)
{
    return (size_t)fmax(0, (-timing_since(timing, demod->end) - 2) / timing_frame(timing));
}

float *demodulator_changes(struct demodulator *demod, const struct aperture *aperture,
                           const struct frame_run *run, double offset, double step, size_t lag,
                           size_t count)
{
    const struct timing *timing = &run->timing;
    offset -= (double)lag * step;
    const double early = -timing_since(timing, demod->first) / timing->node - aperture->start;
    const double late = -timing_since(timing, demod->end - 1) / timing->node - aperture->end;
    const double all = (double)(count + lag);
    const size_t first = (size_t)fmin(all, fmax(0, ceil((early - offset) / step)));
    const size_t end = (size_t)fmin(all, fmax(0, floor((late - offset) / step) + 1));
    float *cells = demod->cells;
    size_t known = 0;
    if (end > first + lag) {
        aperture_apply(aperture, &demod->store, run->channel, timing, offset + (double)first * step,
                       step, end - first, NULL, cells + first);
        known = end - lag;
        for (size_t i = first; i < known; i++)
            cells[i] = cells[i + lag] - cells[i];
    }
    memset(cells, 0, first * sizeof *cells);
    memset(cells + known, 0, (row_stride(count) - known) * sizeof *cells);
    return cells;
}

void demodulator_fold(struct demodulator *demod, const struct frame_run *run, double offset,
                      size_t count, const float *weights, size_t rows, float *sums)
{
    const size_t stride = row_stride(count);
    float *restrict variances = sums + rows * stride;
    float *restrict means = demod->cells + stride + ROW_ALIGNMENT;
    memset(sums, 0, (rows + 1) * stride * sizeof *sums);
    memset(means, 0, stride * sizeof *means);
    struct frame_run frame = *run;
    for (size_t i = 0; i < run->frames; i++, frame.timing = timing_after(frame.timing, 1)) {
        const float *cells = demodulator_cells(demod, &frame, offset, count);
        demod->store.kernels->add_scaled(cells, count, weights + i * rows, rows, sums, stride);
        for (size_t cell = 0; cell < stride; cell++) {
            means[cell] += cells[cell];
            variances[cell] += cells[cell] * cells[cell];
        }
    }
    const float frames = (float)run->frames;
    for (size_t cell = 0; cell < count; cell++) /* rounding leaves it no more exact than this */
        variances[cell] =
            fmaxf(variances[cell] - means[cell] * means[cell] / frames, 1e-5F * variances[cell]) /
            frames;
}

void demodulator_basis(struct demodulator *demod, const struct frame_run *run, size_t before,
                       size_t after, struct polynomial basis[DEGREE], float *values)
{
    float inputs[MAX_BASIS_FRAMES];
    const size_t count = before + run->frames + after;
    input_tap_read(&demod->tap, run->timing.position - (int64_t)before, count, inputs);
    basis_fit(basis, inputs + before, run->frames);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < DEGREE; k++)
            values[i * DEGREE + k] = polynomial_at(basis + k, inputs[i]);
    }
}
