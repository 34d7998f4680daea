#pragma once

#include "config/config.h"
#include "core/framing/drive.h"

/* The configured drive for `task`, with any mask file. An error starts with the key at fault. */
struct drive *drive_open(const struct config *config, const struct task *task, struct error *error);

/* Whether the framer can cut this drive from samples at this nominal rate. */
bool drive_check_rate(const struct drive *drive, double sample_rate, struct error *error);
