#pragma once

#include "tools/fit/trial.h"

/* All the trials have the same plan. With `validation_only`, the headline is the validation's. */
json_t *trials_to_json(const struct trial *trials, size_t count, bool validation_only);
