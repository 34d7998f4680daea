/* The file that lets a search resume: a line of JSON that says which search it is, then a line for
 * each result as it came. A search is deterministic, so to resume is to start again and look each
 * result up. */
#pragma once

#include <jansson.h>

#include "core/basics.h"
#include "core/error.h"

struct journal;

/* Refuses a file that another search wrote or is writing; `overwrite` empties one that is idle. */
struct journal *journal_open(const char *path, json_t *identity, bool overwrite,
                             struct error *error);
/* `discard` deletes the file. */
void journal_close(struct journal *journal, bool discard);

bool journal_is_empty(const struct journal *journal);
bool journal_has(const struct journal *journal, const char *name);
/* The latest value under that name, or NULL. Release it with json_decref(). */
json_t *journal_get(const struct journal *journal, const char *name);
bool journal_put(struct journal *journal, const char *name, const json_t *value,
                 struct error *error);
