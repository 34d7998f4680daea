#include "config/options/network.h"

const struct option_table esn_options = {(const struct option_spec[]){{0}}};

const struct option_table ddn_options = {(const struct option_spec[]){{0}}};
