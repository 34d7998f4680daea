/* Reading telemetry, in which any field may be missing. A path is keys joined by dots. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

json_t *value_at(const json_t *object, const char *path);
double number_at(const json_t *object, const char *path);    /* or NAN */
const char *text_at(const json_t *object, const char *path); /* or "" */

/* Whether two metrics in a row come from different runs; if so, a list of events says it too.
 * `before` is NULL at first. */
bool note_new_run(json_t *events, size_t limit, const json_t *before, const json_t *after);
/* All events but the greeting, which everyone gets whenever anyone subscribes. */
bool is_news(const json_t *event);

/* Drops the oldest item of a list that would grow past `limit`. */
void append_keeping(json_t *list, json_t *item, size_t limit);
