/* What saved weights remember of the configuration, as an object of dotted keys. */
#pragma once

#include "config/config.h"

/* Whether the states or the targets depend on the key. */
bool setup_has_key(const char *key);
/* Those keys. */
json_t *setup_of(const struct config *config);
/* The keys that decide how this readout is trained. */
json_t *setup_of_training(const struct config *config, const char *readout);
/* Goes by the saved keys, so that a release that adds an option does not disown older files. */
bool setup_check(const struct config *config, const json_t *saved, struct error *error);
