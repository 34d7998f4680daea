/* Instruments, and the output that is fed back to the experiment. */
#pragma once

#include <jansson.h>

#include "config/option.h"

#define MAX_IIO_BLOCK (1 << 22)

struct dac_config {
    bool given;
    const char *device, *trigger, *weights;
    struct texts channels;
    double min, max, park, scale;
    bool lockstep;
};

struct iio_config {
    const char *uri, *device, *trigger;
    struct texts states, input, target;
    const char *marker, *output, *counter;
    double rate, scale, timeout;
    uint64_t block, kernel_buffers;
    json_t *attributes; /* NAME: value for the ADC, and DEVICE: {NAME: value} for any device */
    struct dac_config dac;
};

#define MAX_FEEDBACK_DELAY 10000

struct feedback_config {
    bool given;
    const char *readout; /* whose outputs go to source_respond(); NULL means the first */
    uint64_t delay;
    bool input;
    double noise;
    uint64_t starts, teach;
    double tolerance;
    const char *channel; /* of the DAC, or NULL */
    double gain, offset;
};

extern const struct option_table iio_options;
extern const struct option_table feedback_options;
