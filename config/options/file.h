#pragma once

#include "config/option.h"

struct file_config {
    const char *path;
};

extern const struct option_table file_options;
