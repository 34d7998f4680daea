/* What a recording notes at its start and at each reload, so that a replay can build the same
 * readouts. */
#pragma once

#include "daemon/engine/experiment.h"

/* The way from `old`, or from nothing, to `experiment`, which is not yet running. */
json_t *recipe_of(const struct experiment *experiment, const struct experiment *old);

/* Whether the user's configuration asks for other readouts or another schedule. */
bool recipe_is_overruled(const struct config *config, const json_t *recipe);
/* Takes all of the recipe's settings, or else only the readouts or the schedule that `config` says
 * nothing of. No other keys: a recording from elsewhere must not steer anything else. */
struct config *recipe_follow(const struct config *config, const json_t *recipe, bool all,
                             struct error *error);

/* Before and after building an experiment. They do nothing without a recipe. */
void recipe_mark_rebuilt(const json_t *recipe, const struct config *config,
                         struct rebuild *rebuild);
bool recipe_prime(const json_t *recipe, struct experiment *experiment, struct error *error);
