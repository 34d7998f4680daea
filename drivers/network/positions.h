#pragma once

#include "config/options/source.h"

/* Reads the file of positions, and sets settings->nodes from it if that is unset. Release the sites
 * with free(). An error starts with the key at fault. */
struct site *positions_load(const struct network_config *config, struct network_settings *settings,
                            struct error *error);
