/* Finds the settled part of a node, from how much the trace moves at each place in it. */
#pragma once

#include "core/framing/aperture.h"

/* Sets `aperture` from `frames` frames. */
REALTIME void settling_choose(struct aperture *aperture, const struct store *store,
                              struct timing timing, size_t frames);
