/* The files that a search leaves. Each is replaced whole, or stays as it was. */
#pragma once

#include "config/config.h"

/* A tidy table with a row for each evaluation. */
struct results_csv *results_csv_new(void);
void results_csv_free(struct results_csv *csv);

/* The row holds `labels`, then "error", then the result's figures. Columns come in the order in
 * which they first appear. */
void results_csv_add(struct results_csv *csv, json_t *labels, json_t *result);
bool results_csv_save(const struct results_csv *csv, const char *path, struct error *error);

/* Writes `config` with a candidate's values and without its evolve section, under a comment of one
 * line. */
bool best_yaml_save(const struct config *config, json_t *candidate, const char *comment,
                    const char *path, struct error *error);
