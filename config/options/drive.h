#pragma once

#include "config/option.h"

struct drive_config {
    bool given;
};

extern const struct option_table drive_options;
