/* The null experiment itself: can a readout tell the next input from a frame's states? It sees what
 * is too faint for any one cell to show, such as electrical pick-up ahead of the light. */
#pragma once

#include "core/framing/demodulator.h"

/* `last` cuts the frame's last node. False, too, if the input is one that can be predicted. */
REALTIME bool leak_shows(struct demodulator *demod, const struct frame_run *run,
                         const struct aperture *aperture, const struct aperture *last);
