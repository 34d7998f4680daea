#include "config/options/search.h"

const struct option_table sweep_options = {(const struct option_spec[]){{0}}};

const struct option_table evolve_options = {(const struct option_spec[]){{0}}};
