#pragma once

#include "core/framing/drive.h"
#include "drivers/source.h"

/* Whether the framer can cut this drive from samples at this nominal rate. */
bool framed_check_rate(const struct drive *drive, double sample_rate, struct error *error);
