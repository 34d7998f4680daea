#pragma once

#include "config/option.h"

struct stream_config {
    double rate;
};

extern const struct option_table stream_options;
