/* A tidy table with a row for each evaluation. */
#pragma once

#include <jansson.h>

#include "core/basics.h"
#include "core/error.h"

struct results_csv;

struct results_csv *results_csv_new(void);
void results_csv_free(struct results_csv *csv);

/* The row holds `labels`, then "error", then the result's figures. Columns come in the order in
 * which they first appear. */
void results_csv_add(struct results_csv *csv, json_t *labels, json_t *result);
bool results_csv_save(const struct results_csv *csv, const char *path, struct error *error);

/* Replaces a file whole, or leaves it as it was. */
bool save_text(const char *path, const char *text, struct error *error);
