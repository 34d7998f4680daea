/* A readout's report and weights as JSON, and weights as a file. */
#pragma once

#include <jansson.h>

#include "core/readout/report.h"

/* {"train": {...}, "test": {...}, "ser": ..., ...}: a readout's entry in summary and metrics. */
json_t *report_to_json(const struct readout_report *report);
/* Its `train` or `test`, from one struct moments for each target. */
json_t *moments_to_json(const struct moments *moments, size_t targets, bool symbols);
/* LAG_UNKNOWN gives null. */
json_t *lag_to_json(int64_t lag);
json_t *weights_to_json(const struct weights *weights);

/* Atomic: the file holds the old weights or the new ones, whatever happens. `setup` names the
 * experiment that they belong to, and may be NULL. */
bool weights_save(const char *path, const struct weights *weights, const char *setup,
                  struct error *error);
/* With a `setup`, refuses a file saved under another. Release the result with free(). */
struct weights *weights_load(const char *path, const char *setup, struct error *error);
