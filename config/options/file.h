#pragma once

#include "config/options/table.h"

/* How the columns of a file or a stream become frames, or samples for the framer. */
struct columns_config {
    struct texts states, exclude, input, target;
    const char *marker;
    double rate;
    struct reals clip;
    struct table_settings table;
};

struct file_config {
    const char *path;
    struct columns_config columns;
};

extern const struct option_table columns_options;
extern const struct option_table file_options;
