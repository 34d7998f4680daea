#include "drivers/iio/playback.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "drivers/framed/drive_open.h"

#define FLOATS_AT_ONCE 4096
#define FRESH_SET 4U /* beside the number of the third set */

struct dac_waveform {
    struct drive *drive;               /* NULL for parallel channels */
    size_t levels_per_frame, capacity; /* in frames */
    float *levels, *inputs, *targets;
    uint8_t *flags;
};

struct dac_waveform *waveform_new(const struct config *config, const struct task *task,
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
    struct dac_waveform *waveform = NEW(struct dac_waveform);
    *waveform = (struct dac_waveform){
        .drive = drive,
        .levels_per_frame = per_frame,
        .capacity = capacity,
        .levels = NEW_ARRAY(float, (capacity * per_frame)),
        .inputs = NEW_ARRAY(float, (capacity * task->inputs)),
        .targets = NEW_ARRAY(float, (capacity * task->targets)),
        .flags = NEW_ARRAY(uint8_t, capacity),
    };
    return waveform;
}

void waveform_free(struct dac_waveform *waveform)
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

/* In [-1, 1]. */
static void make_levels(struct dac_waveform *waveform, const struct task *task, size_t channel,
                        size_t frames)
{
    if (waveform->drive) {
        drive_levels(waveform->drive, waveform->inputs, frames, waveform->levels);
        return;
    }
    const float middle = (task->input_max + task->input_min) / 2;
    const float gain = 2 / (task->input_max - task->input_min);
    for (size_t frame = 0; frame < frames; frame++) {
        const float level = gain * (waveform->inputs[frame * task->inputs + channel] - middle);
        waveform->levels[frame] = isfinite(level) ? level : 0;
    }
}

void weights_exchange_init(struct weights_exchange *exchange)
{
    exchange->sets[0].parked = true;
    exchange->writing = 1;
    exchange->third = 2;
}

void weights_exchange_put(struct weights_exchange *exchange, const float *weights, size_t nodes)
{
    struct weight_set *set = &exchange->sets[exchange->writing];
    set->parked = !weights;
    if (weights)
        memcpy(set->weights, weights, nodes * sizeof *weights);
    exchange->writing =
        atomic_exchange(&exchange->third, exchange->writing | FRESH_SET) & ~FRESH_SET;
}

static float volts_of(const struct iio_dac *dac, float level)
{
    const float middle = (dac->limits.high + dac->limits.low) / 2;
    return middle + (dac->limits.high - middle) * level;
}

static void play_weights(struct playback_signal signal, struct iio_dac *dac, size_t frames)
{
    struct weights_exchange *exchange = signal.weights;
    if (exchange->third & FRESH_SET)
        exchange->playing = atomic_exchange(&exchange->third, exchange->playing) & ~FRESH_SET;
    const struct weight_set *set = &exchange->sets[exchange->playing];
    const size_t nodes = signal.waveform->levels_per_frame;
    for (size_t i = 0; i < nodes; i++)
        signal.waveform->levels[i] = volts_of(dac, set->weights[i]);
    for (size_t frame = 0; frame < frames && !set->parked; frame++)
        dac_write(dac, dac->drive_columns, frame, 1, signal.waveform->levels, nodes);
}

void playback_prepare(struct playback_signal signal, struct iio_dac *dac, size_t frames)
{
    struct dac_waveform *waveform = signal.waveform;
    size_t done = 0;
    while (waveform && done < frames && dac->next_frame + done < signal.task->length) {
        const uint64_t first = dac->next_frame + done;
        const size_t count =
            min_count(min_count(frames - done, waveform->capacity), signal.task->length - first);
        task_fill(signal.task, first, count, waveform->inputs, waveform->targets, waveform->flags);
        for (size_t column = 0; column < dac->drive_columns; column++) {
            make_levels(waveform, signal.task, column, count);
            for (size_t i = 0; i < count * waveform->levels_per_frame; i++)
                waveform->levels[i] = volts_of(dac, waveform->levels[i]);
            dac_write(dac, column, done, count, waveform->levels,
                      count * waveform->levels_per_frame);
        }
        done += count;
    }
    dac_complete(dac, done, frames);
    if (signal.weights && done)
        play_weights(signal, dac, done);
}

static void set_outputs(const struct pacer *pacer, const struct feedback_config *feedback,
                        const struct response *response)
{
    struct iio_dac *dac = pacer->dac;
    const uint64_t first_row = dac->next_frame - pacer->lead - response->first;
    for (size_t frame = 0; frame < dac->prepared; frame++) {
        const uint64_t row = first_row + frame; /* wraps round for frames before the response */
        const double output =
            row < response->count ? response->outputs[row * response->columns] : NAN;
        const float volts = (float)(feedback->offset + feedback->gain * output);
        if (!isnan(volts))
            dac_write(dac, dac->drive_columns, frame, 1, &volts, 1);
    }
}

static bool write_until(struct pacer *pacer, uint64_t end, struct playback_signal signal,
                        const struct response *response, struct error *error)
{
    struct iio_dac *dac = pacer->dac;
    while (dac->next_frame < end) {
        const size_t frames = min_count(end - dac->next_frame, dac->block - dac->filled);
        playback_prepare(signal, dac, frames);
        if (response && signal.feedback && signal.feedback->channel)
            set_outputs(pacer, signal.feedback, response);
        if (!dac_push(dac, error))
            return false;
        pacer->ahead += (double)frames;
    }
    return true;
}

bool pacer_top_up(struct pacer *pacer, struct playback_signal signal, struct error *error)
{
    if (pacer->unanswered <= pacer->patience || pacer->ahead > (double)pacer->lead - 1)
        return true;
    /* After a loss the DAC has long run dry, and there is no catching up. */
    pacer->ahead = fmax(pacer->ahead, 0);
    const uint64_t frames = (uint64_t)((double)pacer->lead - pacer->ahead + 1e-6);
    return write_until(pacer, pacer->dac->next_frame + frames, signal, NULL, error);
}

bool pacer_respond(struct pacer *pacer, struct playback_signal signal,
                   const struct response *response, struct error *error)
{
    struct iio_dac *dac = pacer->dac;
    const uint64_t answered = response->first + response->count;
    if (dac->drive_columns == 0) /* then nothing ties the DAC's frames to the ADC's */
        dac->next_frame = response->first + pacer->lead;
    else if (response->unlocked || answered > dac->next_frame)
        return true;
    pacer->ahead = (double)(dac->next_frame - response->first) - (double)response->count;
    pacer->unanswered = 0;
    return write_until(pacer, answered + pacer->lead, signal, response, error);
}
