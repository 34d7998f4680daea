#include "core/framing/drive.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/reservoirs/ring.h"

static void draw_mask(struct drive *drive, enum mask_kind kind, uint64_t seed)
{
    for (size_t input = 0; input < drive->inputs; input++)
        ring_mask(seed, input, drive->nodes, drive->weights + input * drive->nodes);
    for (size_t i = 0; kind == MASK_BINARY && i < drive->inputs * drive->nodes; i++)
        drive->weights[i] = copysignf(1, drive->weights[i]);
}

/* The largest level that the task can ask for, before scaling. */
static double peak_level(const struct drive *drive, const struct task *task)
{
    double peak = 0;
    for (size_t node = 0; node < drive->nodes; node++) {
        double sum = 0;
        for (size_t input = 0; input < drive->inputs; input++)
            sum += fabsf(drive->weights[input * drive->nodes + node]);
        peak = fmax(peak, sum);
    }
    peak *= fmaxf(fabsf(task->input_min), fabsf(task->input_max));
    return peak > 0 ? peak : 1;
}

struct drive *drive_new(const struct drive_settings *settings, const struct task *task,
                        uint64_t seed, const float *mask)
{
    const size_t count = task->inputs * settings->nodes;
    struct drive *drive = NEW(struct drive);
    *drive = (struct drive){
        .nodes = settings->nodes,
        .inputs = task->inputs,
        .samples_per_node = settings->samples_per_node,
        .rate = settings->rate,
        .clamp = (float)settings->clamp,
        .weights = NEW_ARRAY(float, count),
    };
    if (mask)
        memcpy(drive->weights, mask, count * sizeof *mask);
    else
        draw_mask(drive, settings->mask, seed);
    drive->scale =
        isnan(settings->scale) ? settings->clamp / peak_level(drive, task) : settings->scale;
    for (size_t i = 0; i < count; i++)
        drive->weights[i] = (float)(drive->weights[i] * drive->scale);
    return drive;
}

void drive_free(struct drive *drive)
{
    if (drive)
        free(drive->weights);
    free(drive);
}

static void frame_levels(const struct drive *drive, const float *input, float *restrict levels)
{
    const size_t nodes = drive->nodes;
    const float clamp = drive->clamp;
    memset(levels, 0, nodes * sizeof *levels);
    for (size_t k = 0; k < drive->inputs; k++) {
        const float value = isfinite(input[k]) ? input[k] : 0;
        for (size_t node = 0; node < nodes; node++)
            levels[node] += drive->weights[k * nodes + node] * value;
    }
    for (size_t node = 0; node < nodes; node++) {
        const float below = levels[node] < clamp ? levels[node] : clamp;
        levels[node] = below > -clamp ? below : -clamp;
    }
}

void drive_levels(const struct drive *drive, const float *inputs, size_t frames, float *levels)
{
    for (size_t frame = 0; frame < frames; frame++)
        frame_levels(drive, inputs + frame * drive->inputs, levels + frame * drive->nodes);
}

void drive_samples(const struct drive *drive, const float *inputs, size_t frames, float *samples)
{
    const size_t hold = drive->samples_per_node;
    drive_levels(drive, inputs, frames, samples);
    /* From the end, so that no level is overwritten before it is spread. */
    for (size_t node = frames * drive->nodes; hold > 1 && node-- > 0;) {
        const float level = samples[node];
        for (size_t i = 0; i < hold; i++)
            samples[node * hold + i] = level;
    }
}
