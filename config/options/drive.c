#include "config/options/drive.h"

const struct option_table drive_options = {(const struct option_spec[]){{0}}};
