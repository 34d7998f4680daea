/* What the DAC plays for a task: the drive, or each input on a channel of its own. */
#pragma once

#include "config/config.h"

struct waveform {
    struct drive *drive; /* NULL for parallel channels */
    size_t channels, levels_per_frame;
    size_t capacity; /* frames */
    float *levels;   /* [channels][capacity * levels_per_frame], in [-1, 1] */
    float *inputs, *targets;
    uint8_t *flags;
};

struct waveform *waveform_new(const struct config *config, const struct task *task,
                              struct error *error);
void waveform_free(struct waveform *waveform);

/* Fills the levels, and returns how many of `frames` it made: none once the task has ended. */
REALTIME size_t waveform_make(struct waveform *waveform, struct task *task, uint64_t first,
                              size_t frames);

static inline float *waveform_levels(const struct waveform *waveform, size_t channel)
{
    return waveform->levels + channel * waveform->capacity * waveform->levels_per_frame;
}
