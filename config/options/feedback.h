#pragma once

#include "config/option.h"

#define MAX_FEEDBACK_DELAY 10000

struct feedback_config {
    bool given;
    const char *readout; /* whose outputs go to source_respond(); NULL means the first */
    uint64_t delay;
    bool input;
    double noise;
    const char *channel; /* of the DAC, or NULL */
    double gain, offset;
};

extern const struct option_table feedback_options;
