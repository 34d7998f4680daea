#pragma once

#include <jansson.h>

#include "config/option.h"

#define MAX_IIO_BLOCK (1 << 22)

struct dac_config {
    bool given;
    const char *device, *trigger;
    struct texts channels;
    double min, max, park, scale;
    bool lockstep;
};

struct iio_config {
    const char *uri, *device, *trigger;
    struct texts states, input, target;
    const char *marker, *counter;
    double rate, timeout;
    uint64_t block, kernel_buffers;
    json_t *attributes; /* NAME: value for the ADC, and DEVICE: {NAME: value} for any device */
    struct dac_config dac;
};

extern const struct option_table iio_options;
