/* How far an experiment has come and how well it does: the summary, and the core of the metrics. */
#pragma once

#include <stdio.h>

#include "daemon/engine/experiment.h"

/* From the reports of the latest lane_look(). */
json_t *summary_json(const struct experiment *experiment, const struct progress *progress);
/* For a run whose source has not opened yet. */
json_t *summary_of_no_frames(const struct config *config);
/* A summary, or a status, as a table for people. */
void summary_print(const json_t *summary, FILE *out);
/* The metrics on one line. Release it with g_free(). */
char *status_line(const json_t *metrics);
