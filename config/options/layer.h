/* The flaws of a simulated analogue output layer. */
#pragma once

#include "config/option.h"

struct layer_config {
    bool given;
    double decay, bias, bias_drift, saturation, gain, offset, noise, state_noise;
    uint64_t bits, update_every, delay;
};

extern const struct option_table layer_options;
