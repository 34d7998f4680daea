#pragma once

#include "config/options/table.h"
#include "core/reservoirs/network.h"

#define DEFAULT_NETWORK_NODES 300

struct network_config {
    struct network_settings settings; /* `nodes` may be unset, and `input_scale` empty */
    struct layout_settings layout;    /* the rest is for `ddn` only */
    const char *positions;
    struct table_settings table;
};

extern const struct option_table esn_options;
extern const struct option_table ddn_options;
