/* Writes to the DAC from the thread that reads the ADC, keeping it `lead` frames ahead.
 *
 * In a closed loop, each output releases the frame that it drives. While there are no outputs, or
 * the frames' numbers are in doubt, one frame goes out for each that comes in. */
#pragma once

#include "drivers/iio/connection.h"
#include "drivers/source.h"

struct pacer {
    struct dac *dac;
    size_t lead;
    double patience;   /* frames to wait for an output */
    double ahead;      /* frames written, less those read */
    double unanswered; /* frames read since the last output */
};

/* What is played. Without a waveform the drive is parked. */
struct pacer_signal {
    struct waveform *waveform;
    struct task *task;
    const struct feedback_config *feedback; /* NULL parks the output's channel */
};

void pacer_start(struct pacer *pacer, struct connection *connection);
REALTIME void pacer_consume(struct pacer *pacer, double frames);
/* Call it before waiting for the ADC. */
REALTIME bool pacer_top_up(struct pacer *pacer, struct pacer_signal signal, struct error *error);
REALTIME bool pacer_respond(struct pacer *pacer, struct pacer_signal signal,
                            const struct response *response, struct error *error);
