#pragma once

#include "config/config.h"
#include "core/tasks/task.h"

/* Draws the configured `esn` or `ddn` for this task's inputs, with `seed` for source.seed. An error
 * starts with the full key at fault. */
struct network *network_open(const struct config *config, const struct task *task, uint64_t seed,
                             struct error *error);
