/* A readout's report and weights as JSON, and weights as a file. */
#pragma once

#include <jansson.h>

#include "core/readout/readout.h"

/* {"train": {...}, "test": {...}, "ser": ..., ...}: a readout's entry in summary and metrics. */
json_t *report_to_json(const struct readout_report *report);
/* Its `train` or `test`. */
json_t *score_to_json(const struct readout_report *report, enum phase phase);
/* The levels, or null if there are none. */
json_t *alphabet_to_json(const struct alphabet *alphabet);
/* A list, or null for NULL. */
json_t *texts_to_json(const struct texts *texts);
/* NULL unless it is a list of distinct names. */
const struct texts *classes_from_json(const json_t *list);
/* LAG_UNKNOWN gives null. */
json_t *lag_to_json(int64_t lag);
json_t *weights_to_json(const struct weights *weights);
/* Release the result with free(). */
struct weights *weights_from_json(json_t *object, struct error *error);

/* Atomic: the file holds the old weights or the new ones, whatever happens. `origin` describes the
 * experiment that they belong to, and may be NULL. */
bool weights_save(const char *path, const struct weights *weights, const json_t *origin,
                  struct error *error);
/* If asked, also gives a new reference to the file's origin, or NULL if it has none. */
struct weights *weights_load(const char *path, json_t **origin, struct error *error);
