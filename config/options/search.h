#pragma once

#include "config/option.h"

struct sweep_config {
    bool given;
};

struct evolve_config {
    bool given;
};

extern const struct option_table sweep_options;
extern const struct option_table evolve_options;
