#pragma once

#include "config/option.h"

struct feedback_config {
    bool given;
    const char *readout; /* whose outputs go to source_respond(); NULL means the first */
};

extern const struct option_table feedback_options;
