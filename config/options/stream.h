#pragma once

#include "config/options/file.h"

struct stream_config {
    const char *endpoint; /* NULL: standard input */
    struct texts names;
    bool live;
    struct columns_config columns;
};

extern const struct option_table stream_options;
