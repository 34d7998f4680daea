#pragma once

#include <jansson.h>

#include "core/error.h"

/* Runs the experiment to its end. `summary` is set once it has started, even if it then fails. */
bool daemon_run(const char *config_path, const char *const *overrides, json_t **summary,
                struct error *error);
