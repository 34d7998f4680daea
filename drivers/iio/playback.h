/* What the DAC plays, and when. */
#pragma once

#include "drivers/iio/dac.h"
#include "drivers/source.h"

/* A task as levels: the drive, or each input on a channel of its own. */
struct dac_waveform *waveform_new(const struct config *config, const struct task *task,
                                  struct error *error);
void waveform_free(struct dac_waveform *waveform);

/* An analogue layer's weights, on their way from the thread that reads to the one that plays.
 * Neither waits, and a set is never torn: each owns one of three, and swaps it for the third. */
struct weights_exchange {
    struct weight_set {
        bool parked;
        float weights[MAX_LAYER_NODES];
    } sets[3];
    unsigned writing, playing;
    _Atomic unsigned third;
};

void weights_exchange_init(struct weights_exchange *exchange);
/* NULL parks them. */
REALTIME void weights_exchange_put(struct weights_exchange *exchange, const float *weights,
                                   size_t nodes);

/* Without a waveform, and after the task's end, the drive is parked. */
struct playback_signal {
    struct dac_waveform *waveform;
    struct task *task;
    const struct feedback_config *feedback; /* NULL parks the output's channel */
    struct weights_exchange *weights;       /* NULL without a layer */
};

/* Begins a transfer of at most dac->block - dac->filled frames. */
REALTIME void playback_prepare(struct playback_signal signal, struct iio_dac *dac, size_t frames);

/* Writes to the DAC from the thread that reads the ADC, keeping it `lead` frames ahead.
 *
 * In a closed loop, each output releases the frame that it drives. While there are no outputs, or
 * the frames' numbers are in doubt, one frame goes out for each that comes in. */
struct pacer {
    struct iio_dac *dac;
    size_t lead;
    double patience;   /* frames to wait for an output */
    double ahead;      /* frames written, less those read */
    double unanswered; /* frames read since the last output */
};

/* Call it before waiting for the ADC. */
REALTIME bool pacer_top_up(struct pacer *pacer, struct playback_signal signal, struct error *error);
REALTIME bool pacer_respond(struct pacer *pacer, struct playback_signal signal,
                            const struct response *response, struct error *error);
