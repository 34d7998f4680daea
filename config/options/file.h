#pragma once

#include "config/options/table.h"

enum symbols_choice {
    SYMBOLS_AUTO,
    SYMBOLS_TRUE,
    SYMBOLS_FALSE,
};

/* How the columns of a file or a stream become frames, or samples for the framer. */
struct columns_config {
    struct texts states, exclude, input, target;
    enum symbols_choice symbols;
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
