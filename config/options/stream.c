#include "config/options/stream.h"

const struct option_table stream_options = {(const struct option_spec[]){{0}}};
