#include "config/options/optoelectronic.h"

const struct option_table optoelectronic_options = {(const struct option_spec[]){{0}}};
