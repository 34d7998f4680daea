/* Works out what a new configuration changes, builds that, and has it swapped in. */
#pragma once

#include "daemon/control/checkpoint.h"

/* Gives the fields of the reply, or NULL. `recorded` is a replay's recipe, and otherwise NULL. */
json_t *reload_apply(struct session *session, struct checkpoints *checkpoints,
                     const struct config *config, const json_t *recorded, struct error *error);
