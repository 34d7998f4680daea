/* The files of the page: our own, which are built into the program, and the system's dygraphs. */
#pragma once

#include <glib.h>

#include "core/error.h"

/* URL path -> GBytes */
GHashTable *assets_load(struct error *error);
const char *asset_type(const char *path);
