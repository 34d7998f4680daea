#include "config/options/task.h"

const struct option_table task_options = {(const struct option_spec[]){{0}}};
