/* Builds the first experiment. Opening a pipe takes its first rows, which may never come; all the
 * while the daemon must answer, and stop when it is told to. */
#pragma once

#include "daemon/control/steering.h"

/* NULL after a failure, or after a stop. A stop sets `summary`, to that of no frames, and leaves a
 * thread behind that still needs the pipeline: the process must then end without freeing that. */
struct experiment *opening_run(struct steering *steering, const struct config *config,
                               json_t **summary, struct error *error);
