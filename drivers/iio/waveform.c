#include "drivers/iio/waveform.h"

#include <math.h>
#include <stdlib.h>

#include "core/memory.h"
#include "drivers/framed/drive_open.h"

#define FLOATS_AT_ONCE 4096

struct waveform *waveform_new(const struct config *config, const struct task *task,
                              struct error *error)
{
    const size_t channels = config->drive.given ? 1 : task->inputs;
    if (config->source.iio.dac.channels.count != channels) {
        error_input(error, "source.dac.channels: name %zu, one for %s", channels,
                    config->drive.given ? "the drive" : "each input of the task");
        return NULL;
    }
    struct drive *drive = config->drive.given ? drive_open(config, task, error) : NULL;
    if (config->drive.given && !drive)
        return NULL;
    const size_t per_frame = drive ? drive->nodes : 1;
    const size_t capacity = FLOATS_AT_ONCE / max_count(per_frame, task->targets) + 1;
    struct waveform *waveform = NEW(struct waveform);
    *waveform = (struct waveform){
        .drive = drive,
        .channels = channels,
        .levels_per_frame = per_frame,
        .capacity = capacity,
        .levels = NEW_ARRAY(float, (channels * capacity * per_frame)),
        .inputs = NEW_ARRAY(float, (capacity * task->inputs)),
        .targets = NEW_ARRAY(float, (capacity * task->targets)),
        .flags = NEW_ARRAY(uint8_t, capacity),
    };
    return waveform;
}

void waveform_free(struct waveform *waveform)
{
    if (!waveform)
        return;
    drive_free(waveform->drive);
    free(waveform->levels);
    free(waveform->inputs);
    free(waveform->targets);
    free(waveform->flags);
    free(waveform);
}

static void scale_inputs(struct waveform *waveform, const struct task *task, size_t frames)
{
    const float middle = (task->input_max + task->input_min) / 2;
    const float gain = 2 / (task->input_max - task->input_min);
    for (size_t channel = 0; channel < waveform->channels; channel++) {
        for (size_t frame = 0; frame < frames; frame++) {
            const float level = gain * (waveform->inputs[frame * task->inputs + channel] - middle);
            waveform_levels(waveform, channel)[frame] = isfinite(level) ? level : 0;
        }
    }
}

size_t waveform_make(struct waveform *waveform, struct task *task, uint64_t first, size_t frames)
{
    if (first >= task->length)
        return 0;
    frames = min_count(min_count(frames, waveform->capacity), task->length - first);
    task_fill(task, first, frames, waveform->inputs, waveform->targets, waveform->flags);
    if (waveform->drive)
        drive_levels(waveform->drive, waveform->inputs, frames, waveform->levels);
    else
        scale_inputs(waveform, task, frames);
    return frames;
}
