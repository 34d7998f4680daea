/* What the dashboard and `reservoir watch` share in reading telemetry. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "proto/json.h"

const char *text_or_empty(const json_t *object, const char *path);

/* Whether two metrics in a row come from different runs; if so, a list of events says it too.
 * `before` is NULL at first. */
bool note_new_run(json_t *events, size_t limit, const json_t *before, const json_t *after);
/* All events but the greeting, which everyone gets whenever anyone subscribes. */
bool is_news(const json_t *event);

/* Drops the oldest item of a list that would grow past `limit`. */
void append_keeping(json_t *list, json_t *item, size_t limit);
