#pragma once

#include "drivers/source.h"

/* As task_open(), beside states that have been measured: a file of targets needs no input. */
struct task *task_open_targets(const struct config *config, struct error *error);
