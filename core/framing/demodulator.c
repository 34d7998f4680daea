#include "core/framing/demodulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define BATCH 512 /* frames */
#define MAX_PROBED 128
#define MAX_ECHOES 12
#define MAX_SMOOTH_ECHOES 28
#define PROBE_RIDGE 0.01

static double product(const float *a, const float *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

/* Writes the first `count` nodes of the mask, `shift` nodes later and less its mean. What is
 * shifted out belongs to another frame, and is fitted as such; but only for the followed input, so
 * for others it wraps round. So it does for a smooth input, whose frames are much alike. */
static void shifted_mask(const struct drive *drive, size_t input, int shift, bool wrap,
                         size_t count, float *out)
{
    const float *mask = drive->weights + input * drive->nodes;
    const int nodes = (int)drive->nodes;
    double sum = 0;
    for (int i = 0; i < (int)count; i++) {
        const int from = wrap ? (i - shift + nodes) % nodes : i - shift;
        out[i] = from >= 0 && from < nodes ? (float)(mask[from] / drive->scale) : 0;
        sum += out[i];
    }
    for (size_t i = 0; i < count; i++)
        out[i] -= (float)(sum / (double)count);
}

/* Writes the mask, then the rows that the probe should be blind to, the most harmful first. Each
 * costs it some of its signal. Returns how many rows in all. */
static size_t list_patterns(const struct demodulator *demod, const struct drive *drive, float *rows)
{
    const size_t nodes = demod->probed;
    const int earliest = nodes >= 12 && drive->inputs == 1 ? -2 : -1;
    /* The late echoes of a smooth input add up, and would pass for a delay of whole frames. */
    const int latest = demod->smooth ? MAX_SMOOTH_ECHOES : (int)min_count(nodes / 4, MAX_ECHOES);
    const size_t most = min_count(max_count(3, nodes / 2), MAX_UNKNOWNS);
    size_t count = 0;
    for (int turn = 0; turn <= 2 * MAX_SMOOTH_ECHOES; turn++) {
        const int shift = turn % 2 ? -(turn + 1) / 2 : turn / 2; /* 0, -1, 1, -2, 2... */
        for (size_t k = 0; shift >= earliest && shift <= latest && k < drive->inputs; k++) {
            if (count < most)
                shifted_mask(drive, (demod->input + k) % drive->inputs, shift,
                             k > 0 || demod->smooth, nodes, rows + nodes * count++);
        }
    }
    return count;
}

static void design_probe(struct demodulator *demod, const struct drive *drive)
{
    const size_t nodes = demod->probed;
    float rows[MAX_UNKNOWNS * MAX_PROBED];
    const size_t count = list_patterns(demod, drive, rows);
    double gram[MAX_UNKNOWNS * MAX_UNKNOWNS] = {0}, shares[MAX_UNKNOWNS] = {1};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++)
            gram[i * count + j] = product(rows + i * nodes, rows + j * nodes, nodes);
    }
    solve_normal_equations(gram, count, count, PROBE_RIDGE, shares);
    for (size_t i = 0; i < count; i++) {
        for (size_t node = 0; node < nodes; node++)
            demod->probe[node] += (float)shares[i] * rows[i * nodes + node];
    }
}

/* The input that moves the drive most. */
static size_t liveliest_input(struct demodulator *demod, const struct drive *drive)
{
    size_t best = 0;
    double best_power = 0;
    for (demod->input = 0; drive->inputs > 1 && demod->input < drive->inputs; demod->input++) {
        float values[BATCH];
        demodulator_inputs(demod, 0, BATCH, values);
        double power = 0;
        for (size_t i = 1; i < BATCH; i++)
            power += (values[i] - values[i - 1]) * (values[i] - values[i - 1]);
        shifted_mask(drive, demod->input, 0, false, demod->probed, demod->row);
        power *= product(demod->row, demod->row, demod->probed);
        if (power > best_power) {
            best = demod->input;
            best_power = power;
        }
    }
    return best;
}

void demodulator_init(struct demodulator *demod, const struct drive *drive, struct task *task,
                      double samples_per_node)
{
    const size_t stride = row_stride(drive->nodes);
    *demod = (struct demodulator){
        .nodes = drive->nodes,
        .nominal = samples_per_node,
        .task = task,
        .mask = NEW_ARRAY(float, stride),
        .probe = NEW_ARRAY(float, stride),
        .probed = min_count(drive->nodes, MAX_PROBED),
        .row = NEW_ARRAY(float, stride),
        .inputs = NEW_ARRAY(float, (BATCH * task->inputs)),
        .targets = NEW_ARRAY(float, (BATCH * task->targets)),
        .flags = NEW_ARRAY(uint8_t, BATCH),
    };
    aperture_init(&demod->whole_node, samples_per_node);
    demod->input = liveliest_input(demod, drive);
    float opening[BATCH];
    demodulator_inputs(demod, 0, BATCH, opening);
    demod->smooth = memory_of(opening, min_count(BATCH, task->length)) >= SMOOTH_MEMORY;

    shifted_mask(drive, demod->input, 0, false, drive->nodes, demod->mask);
    demod->mask_mean =
        (float)(drive->weights[demod->input * drive->nodes] / drive->scale) - demod->mask[0];
    design_probe(demod, drive);
}

void demodulator_make_room(struct demodulator *demod, size_t capacity)
{
    /* The last group of nodes runs past the frame, and the last vector past that. */
    store_init(&demod->store, capacity, (APERTURE_GROUP + 2) * demod->whole_node.taps.stride);
}

void demodulator_release(struct demodulator *demod)
{
    store_release(&demod->store);
    aperture_release(&demod->whole_node);
    free(demod->mask);
    free(demod->probe);
    free(demod->row);
    free(demod->inputs);
    free(demod->targets);
    free(demod->flags);
}

void demodulator_follow(struct demodulator *demod, const struct demodulator *from)
{
    demod->task = from->task;
    demod->input = from->input;
    demod->smooth = from->smooth;
    demod->mask_mean = from->mask_mean;
    memcpy(demod->mask, from->mask, demod->nodes * sizeof *demod->mask);
    memcpy(demod->probe, from->probe, demod->nodes * sizeof *demod->probe);
}

void demodulator_inputs(struct demodulator *demod, int64_t first, size_t count, float *out)
{
    struct task *task = demod->task;
    memset(out, 0, count * sizeof *out);
    for (size_t done = first < 0 ? (size_t)-first : 0; done < count; done += BATCH) {
        const uint64_t frame = (uint64_t)first + done;
        if (frame >= task->length)
            return;
        const size_t frames = min_count(min_count(BATCH, count - done), task->length - frame);
        task_fill(task, frame, frames, demod->inputs, demod->targets, demod->flags);
        for (size_t i = 0; i < frames; i++) {
            const float value = demod->inputs[i * task->inputs + demod->input];
            out[done + i] = isfinite(value) ? value : 0;
        }
    }
}

void demodulator_read_frames(struct demodulator *demod, const struct timing *first, size_t count,
                             float *readings)
{
    for (size_t i = 0; i < count; i++) {
        const struct timing timing = timing_after(*first, (int64_t)i);
        readings[i] = demodulator_read(demod, &demod->whole_node, &timing, 0);
    }
}

#define FIT_RIDGE 1e-7

double mean_of(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

double memory_of(const float *values, size_t count)
{
    const double mean = mean_of(values, count);
    double squares = 0, products = 0;
    for (size_t i = 1; i < count; i++) {
        squares += (values[i] - mean) * (values[i] - mean);
        products += (values[i] - mean) * (values[i - 1] - mean);
    }
    return products > 0 && squares > 0 ? products / squares : 0;
}

/* By gram = L D L', where L has a unit diagonal. */
void solve_normal_equations(const double *gram, size_t stride, size_t unknowns, double ridge,
                            double *b)
{
    double lower[MAX_UNKNOWNS][MAX_UNKNOWNS], inverse[MAX_UNKNOWNS];
    for (size_t i = 0; i < unknowns; i++) {
        double scaled[MAX_UNKNOWNS], pivot = gram[i * stride + i] * (1 + ridge);
        for (size_t j = 0; j < i; j++) {
            scaled[j] = gram[i * stride + j];
            for (size_t k = 0; k < j; k++)
                scaled[j] -= scaled[k] * lower[j][k];
            lower[i][j] = scaled[j] * inverse[j];
            pivot -= scaled[j] * lower[i][j];
            b[i] -= lower[i][j] * b[j];
        }
        inverse[i] = pivot > 0 ? 1 / pivot : 0;
    }
    for (size_t i = unknowns; i-- > 0;) {
        b[i] *= inverse[i];
        for (size_t j = i + 1; j < unknowns; j++)
            b[i] -= lower[j][i] * b[j];
    }
}

double moments_fit(const struct product_sums *moments, size_t terms, size_t target, double *model)
{
    const double *products = moments->sums[target];
    memcpy(model, products, terms * sizeof *model);
    solve_normal_equations(moments->sums[0], MOMENT_TERMS, terms, FIT_RIDGE, model);
    double left = products[target];
    for (size_t i = 0; i < terms; i++)
        left -= model[i] * products[i];
    return left;
}
