/* A task whose input is a teacher's while the readout learns, and then the readout's own output:
 *
 *   input(n) = teacher(n) + noise     with teacher forcing
 *   input(n) = output(n - delay)      running free
 *
 * The target is teacher(n + delay) throughout, so the loop has the same delay in both. */
#pragma once

#include "drivers/source.h"

/* Keeps the outputs for the frames that they will drive. False if one has run far out of range. */
REALTIME bool feedback_respond(struct feedback *feedback, const struct response *response,
                               const struct event_sink *events);
REALTIME void feedback_take_over(struct feedback *feedback, const struct feedback *old);

/* Checks the configuration's `feedback` section against a source that has just been opened, and
 * puts the feedback in the place of its task. */
bool source_close_loop(struct source *source, const struct config *config, struct error *error);
