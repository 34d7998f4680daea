#pragma once

#include "config/config.h"

/* Writes `config` with a candidate's values and without its evolve section, under a comment of one
 * line. */
bool best_yaml_save(const struct config *config, json_t *candidate, const char *comment,
                    const char *path, struct error *error);
