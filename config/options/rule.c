#include "config/options/rule.h"

const struct option_table rule_options = {(const struct option_spec[]){{0}}};
