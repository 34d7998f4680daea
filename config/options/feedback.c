#include "config/options/feedback.h"

const struct option_table feedback_options = {(const struct option_spec[]){{0}}};
