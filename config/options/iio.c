#include "config/options/iio.h"

const struct option_table iio_options = {(const struct option_spec[]){{0}}};
