/* Ridge regression as a learning rule. Frames go into Gram matrices on the real-time path; the
 * host's worker solves a copy of them each time their number has doubled, and when learning ends.
 */
#pragma once

#include "core/rules/rule.h"

/* Any job that it started must have finished before it is freed. */
struct rule *ridge_rule_new(const struct rule_settings *settings, size_t features, size_t targets,
                            const struct host *host, struct error *error);
