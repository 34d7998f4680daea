/* The waveform that carries a task's input into a delay loop. Each frame holds, node after node,
 *
 *   level[i] = clamp(scale * mask[i] * u)
 *
 * summed over the inputs if there are several. A drive has no state: any thread may use it. */
#pragma once

#include "core/reservoirs/optoelectronic.h"
#include "core/tasks/task.h"

#define MIN_DRIVE_NODES 4 /* in fewer, the framer could not tell one from the next */
#define MAX_SAMPLES_PER_NODE 10000
#define MAX_FRAME_SAMPLES 1000000 /* of the DAC, and of the ADC */

enum mask_kind {
    MASK_UNIFORM,
    MASK_BINARY,
};

struct drive_settings {
    uint64_t nodes;
    double rate;               /* the DAC's, in samples a second */
    uint64_t samples_per_node; /* the DAC's */
    enum mask_kind mask;
    double scale; /* NAN: the task's whole range just fits in [-clamp, clamp] */
    double clamp;
};

struct drive {
    size_t nodes, inputs, samples_per_node;
    double rate, scale;
    float clamp;
    float *weights; /* [inputs][nodes]: scale * mask */
};

/* `mask` is [task->inputs][nodes], or NULL to draw one from `seed`. It does not keep the task. */
struct drive *drive_new(const struct drive_settings *settings, const struct task *task,
                        uint64_t seed, const float *mask);
void drive_free(struct drive *drive);

/* `inputs` is [frames][drive->inputs], as from task_fill(). One that is not finite gives 0.
 * The first writes one level a node; the second holds each for the DAC's samples. */
REALTIME void drive_levels(const struct drive *drive, const float *inputs, size_t frames,
                           float *levels);
REALTIME void drive_samples(const struct drive *drive, const float *inputs, size_t frames,
                            float *samples);

static inline size_t drive_samples_per_frame(const struct drive *drive)
{
    return drive->nodes * drive->samples_per_node;
}

static inline struct dac_format drive_dac_format(const struct drive *drive)
{
    return (struct dac_format){drive->nodes, drive->samples_per_node, drive->rate, drive->scale};
}

static inline double drive_node_rate(const struct drive *drive)
{
    return drive->rate / (double)drive->samples_per_node;
}

static inline double drive_frame_rate(const struct drive *drive)
{
    return drive_node_rate(drive) / (double)drive->nodes;
}
