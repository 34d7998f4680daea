#include "core/framing/gauge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/framing/moments.h"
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
static size_t list_patterns(const struct gauge *gauge, const struct drive *drive, float *rows)
{
    const size_t nodes = gauge->probed;
    const int earliest = nodes >= 12 && drive->inputs == 1 ? -2 : -1;
    /* The late echoes of a smooth input add up, and would pass for a delay of whole frames. */
    const int latest = gauge->smooth ? MAX_SMOOTH_ECHOES : (int)min_count(nodes / 4, MAX_ECHOES);
    const size_t most = min_count(max_count(3, nodes / 2), MAX_UNKNOWNS);
    size_t count = 0;
    for (int turn = 0; turn <= 2 * MAX_SMOOTH_ECHOES; turn++) {
        const int shift = turn % 2 ? -(turn + 1) / 2 : turn / 2; /* 0, -1, 1, -2, 2... */
        for (size_t k = 0; shift >= earliest && shift <= latest && k < drive->inputs; k++) {
            if (count < most)
                shifted_mask(drive, (gauge->input + k) % drive->inputs, shift,
                             k > 0 || gauge->smooth, nodes, rows + nodes * count++);
        }
    }
    return count;
}

static void design_probe(struct gauge *gauge, const struct drive *drive)
{
    const size_t nodes = gauge->probed;
    float rows[MAX_UNKNOWNS * MAX_PROBED];
    const size_t count = list_patterns(gauge, drive, rows);
    double gram[MAX_UNKNOWNS * MAX_UNKNOWNS] = {0}, shares[MAX_UNKNOWNS] = {1};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++)
            gram[i * count + j] = product(rows + i * nodes, rows + j * nodes, nodes);
    }
    solve_normal_equations(gram, count, count, PROBE_RIDGE, shares);
    for (size_t i = 0; i < count; i++) {
        for (size_t node = 0; node < nodes; node++)
            gauge->probe[node] += (float)shares[i] * rows[i * nodes + node];
    }
}

/* The input that moves the drive most. */
static size_t liveliest_input(struct gauge *gauge, const struct drive *drive)
{
    size_t best = 0;
    double best_power = 0;
    for (gauge->input = 0; drive->inputs > 1 && gauge->input < drive->inputs; gauge->input++) {
        float values[BATCH];
        gauge_inputs(gauge, 0, BATCH, values);
        double power = 0;
        for (size_t i = 1; i < BATCH; i++)
            power += (values[i] - values[i - 1]) * (values[i] - values[i - 1]);
        shifted_mask(drive, gauge->input, 0, false, gauge->probed, gauge->row);
        power *= product(gauge->row, gauge->row, gauge->probed);
        if (power > best_power) {
            best = gauge->input;
            best_power = power;
        }
    }
    return best;
}

void gauge_init(struct gauge *gauge, const struct drive *drive, struct task *task,
                double samples_per_node)
{
    const size_t stride = row_stride(drive->nodes);
    *gauge = (struct gauge){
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
    aperture_init(&gauge->whole_node, samples_per_node);
    gauge->input = liveliest_input(gauge, drive);
    float opening[BATCH];
    gauge_inputs(gauge, 0, BATCH, opening);
    gauge->smooth = memory_of(opening, min_count(BATCH, task->length)) >= SMOOTH_MEMORY;

    shifted_mask(drive, gauge->input, 0, false, drive->nodes, gauge->mask);
    gauge->mask_mean =
        (float)(drive->weights[gauge->input * drive->nodes] / drive->scale) - gauge->mask[0];
    design_probe(gauge, drive);
}

void gauge_make_room(struct gauge *gauge, size_t capacity)
{
    /* The last group of nodes runs past the frame, and the last vector past that. */
    store_init(&gauge->store, capacity, (APERTURE_GROUP + 2) * gauge->whole_node.taps.stride);
}

void gauge_release(struct gauge *gauge)
{
    store_release(&gauge->store);
    aperture_release(&gauge->whole_node);
    free(gauge->mask);
    free(gauge->probe);
    free(gauge->row);
    free(gauge->inputs);
    free(gauge->targets);
    free(gauge->flags);
}

void gauge_follow(struct gauge *gauge, const struct gauge *from)
{
    gauge->task = from->task;
    gauge->input = from->input;
    gauge->smooth = from->smooth;
    gauge->mask_mean = from->mask_mean;
    memcpy(gauge->mask, from->mask, gauge->nodes * sizeof *gauge->mask);
    memcpy(gauge->probe, from->probe, gauge->nodes * sizeof *gauge->probe);
}

void gauge_inputs(struct gauge *gauge, int64_t first, size_t count, float *out)
{
    struct task *task = gauge->task;
    memset(out, 0, count * sizeof *out);
    for (size_t done = first < 0 ? (size_t)-first : 0; done < count; done += BATCH) {
        const uint64_t frame = (uint64_t)first + done;
        if (frame >= task->length)
            return;
        const size_t frames = min_count(min_count(BATCH, count - done), task->length - frame);
        task_fill(task, frame, frames, gauge->inputs, gauge->targets, gauge->flags);
        for (size_t i = 0; i < frames; i++) {
            const float value = gauge->inputs[i * task->inputs + gauge->input];
            out[done + i] = isfinite(value) ? value : 0;
        }
    }
}

void gauge_read_frames(struct gauge *gauge, const struct timing *first, size_t count,
                       float *readings)
{
    for (size_t i = 0; i < count; i++) {
        const struct timing timing = timing_after(*first, (int64_t)i);
        readings[i] = gauge_read(gauge, &gauge->whole_node, &timing, 0);
    }
}
