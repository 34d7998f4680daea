#pragma once

#include <jansson.h>

/* The metrics in one line. Release it with g_free. */
char *status_line(const json_t *metrics);
