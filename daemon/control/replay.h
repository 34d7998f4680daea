/* Exact replay. A recording's events carry a recipe for the readouts at the start and at each
 * reload, and every command; a replay does the same things at the same frames. */
#pragma once

#include "daemon/control/steering.h"

/* What a replay needs to get from `old`, or from nothing, to `experiment`, which is not yet
 * running. */
json_t *replay_recipe(const struct experiment *experiment, const struct experiment *old);

/* If the source is a recording, and the configuration's readouts and schedule are left out or are
 * the recorded ones, sets steering->replay and replaces `config` by one with the recorded readouts.
 */
bool replay_open(struct steering *steering, struct config **config, struct error *error);
/* Once the experiment is built, before the pipeline starts. */
bool replay_start(struct steering *steering, struct error *error);
bool replay_is_due(const struct steering *steering);
void replay_advance(struct steering *steering);
/* Whether all went as recorded. Frees the replay, which may be NULL. */
bool replay_close(struct replay *replay, struct error *error);

/* For building an experiment from a recipe. They do nothing without one. */
void replay_mark_rebuilt(const json_t *recipe, const struct config *config,
                         struct rebuild *rebuild);
bool replay_prime(const json_t *recipe, struct experiment *experiment, struct error *error);
