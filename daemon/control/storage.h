/* Weights in the state directory, and the set-up that they remember: an object of dotted keys. */
#pragma once

#include "daemon/control/session.h"
#include "daemon/engine/provenance.h"

/* The keys that the states or the targets depend on. */
json_t *setup_of(const struct config *config);
/* The keys that decide how this readout is trained. */
json_t *setup_of_training(const struct config *config, const char *readout);
/* Goes by the saved keys, so that a release that adds an option does not disown older files. */
bool setup_check(const struct config *config, const json_t *saved, struct error *error);

char *storage_path(const struct session *session, const char *name, const struct lane *lane);
/* Saves weights, unless that would replace the configuration or data. */
bool storage_write(const struct session *session, const char *path, const struct weights *weights,
                   const json_t *origin, struct error *error);
/* Both announce what they did, and give the fields of the reply, or NULL. */
json_t *storage_save(struct session *session, const char *name, const char *readout,
                     struct error *error);
json_t *storage_load(struct session *session, const char *name, const char *readout, bool force,
                     struct error *error);
