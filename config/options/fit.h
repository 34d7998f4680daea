#pragma once

#include "config/option.h"

struct fit_config {
    bool given;
};

extern const struct option_table fit_options;
