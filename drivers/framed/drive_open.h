#pragma once

#include "config/config.h"
#include "core/framing/drive.h"

/* The configured drive for `task`, with any mask file. An error starts with the key at fault. */
struct drive *drive_open(const struct config *config, const struct task *task, struct error *error);
