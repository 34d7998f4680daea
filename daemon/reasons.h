/* The events that still explain a run, for whoever was not listening when they came. */
#pragma once

#include <jansson.h>

/* `reasons` is a list, oldest first. An event may join it, and may end others. */
void reasons_note(json_t *reasons, const json_t *event);
/* A copy of those that these metrics do not show to be over. */
json_t *reasons_in_force(const json_t *reasons, const json_t *metrics);
