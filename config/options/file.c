#include "config/options/file.h"

const struct option_table file_options = {(const struct option_spec[]){{0}}};
