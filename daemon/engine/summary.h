/* How far an experiment has come and how well it does: the summary, and the core of the metrics. */
#pragma once

#include <stdio.h>

#include "daemon/engine/experiment.h"
#include "daemon/engine/provenance.h"

/* From the reports of the latest lane_look(). */
json_t *summary_json(const struct experiment *experiment, const struct progress *progress);
/* For a run whose source has not opened yet. */
json_t *summary_of_no_frames(const struct config *config);
/* outcome.c, after the last lane_look(). False if a readout was to train or test, and could not. */
bool outcome_check(const struct experiment *experiment, const struct lane *lane,
                   const struct schedule *schedule, const struct progress *progress,
                   struct error *error);
bool outcome_check_all(const struct experiment *experiment, const struct progress *progress,
                       struct error *error);
/* A class that was tested but never trained on, or NULL. */
const char *class_left_out(const struct readout_report *report);
/* The likely cause of a score at chance, or null. It may read the start of the data again. */
json_t *outcome_explain(const struct experiment *experiment, const struct lane *lane);

/* A summary, or a status, as a table for people. */
void summary_print(const json_t *summary, FILE *out);
/* Of a classifier's `test`: the rest of a line, and a table with the list of its `classes`. */
void accuracy_print(const json_t *score, FILE *out);
void confusion_print(const json_t *score, const json_t *classes, FILE *out);
/* The metrics on one line. Release it with g_free(). */
char *status_line(const json_t *metrics);
