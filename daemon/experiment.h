/* A configuration brought to life: its source and its readouts, with no threads. The daemon runs
 * the same pieces on its pipeline; offline commands run them here. */
#pragma once

#include "drivers/source.h"

/* Runs the whole experiment on the calling thread, unpaced and unpublished, and gives the summary
 * that `reservoird --json` prints. `stop` may be NULL; once it is true, the run fails. */
json_t *experiment_run(const struct config *config, const _Atomic bool *stop, struct error *error);
