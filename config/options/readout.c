#include "config/options/readout.h"

const struct option_table readout_options = {(const struct option_spec[]){{0}}};
