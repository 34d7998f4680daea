/* Looks for a wrong rate in bursts that are too short to track. Such a rate moves the mask's
 * pattern further along each frame of a burst, and does so alike in all bursts. */
#pragma once

#include "core/framing/drive.h"

struct stretch_monitor;

/* Release it with free(). */
struct stretch_monitor *stretch_monitor_new(const struct drive *drive, const struct task *task);
/* Takes frame `frame` of burst `burst`. True if the bursts are plainly stretched or shrunk; that is
 * judged only now and then. */
REALTIME bool stretch_monitor_add(struct stretch_monitor *monitor, uint64_t burst, uint64_t frame,
                                  float input, const float *states);
/* The same verdict, on all that it has seen. */
REALTIME bool stretch_shows(struct stretch_monitor *monitor);
