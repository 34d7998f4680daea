#pragma once

#include "config/option.h"

struct iio_config {
    double rate;
};

extern const struct option_table iio_options;
