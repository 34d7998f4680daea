#pragma once

#include "config/option.h"

#define MAX_FIT_NETWORKS 10000

struct fit_config {
    uint64_t validation, max_lag; /* COUNT_UNSET: chosen to suit the experiment */
    uint64_t networks;
};

extern const struct option_table fit_options;
