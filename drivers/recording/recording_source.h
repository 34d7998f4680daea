/* A recording as a file source: its frames with their own numbers, flags and targets. */
#pragma once

#include "drivers/source.h"

/* The configuration that a recording began with, or NULL if that cannot be read. */
struct config *recording_config(const char *folder);
struct source *recording_source_open(const struct source_request *request, struct error *error);
