/* The null experiment itself: can a readout tell the next input from a frame's states? It sees what
 * is too faint for any one cell to show, such as electrical pick-up ahead of the light. */
#pragma once

#include "core/framing/demodulator.h"

/* `last` cuts the frame's last node. False, too, if the input is one that can be predicted. */
REALTIME bool leak_shows(struct demodulator *demod, const struct frame_run *run,
                         const struct aperture *aperture, const struct aperture *last);

/* The same test on the frames as they are cut, which adds up over bursts of any length. */
struct leak_monitor;

/* Release it with free(). */
struct leak_monitor *leak_monitor_new(struct demodulator *demod);
/* `fresh` if the frame begins a trial. True once a leak shows. */
REALTIME bool leak_monitor_add(struct leak_monitor *monitor, int64_t position, bool fresh,
                               float input, const float *states);
