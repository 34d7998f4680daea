#pragma once

#include "config/option.h"

struct optoelectronic_config {
    double rate;
};

extern const struct option_table optoelectronic_options;
