#pragma once

#include "config/option.h"

struct network_config {
    uint64_t nodes;
};

extern const struct option_table esn_options;
extern const struct option_table ddn_options;
