/* Readouts that are each within their limits may together need more memory than a machine has. */
#pragma once

#include "config/config.h"
#include "core/block.h"

/* Call it before any readout is built. */
bool footprint_check(const struct config *config, const struct frame_shape *shape,
                     struct error *error);
