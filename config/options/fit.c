#include "config/options/fit.h"

const struct option_table fit_options = {(const struct option_spec[]){{0}}};
