#pragma once

#include "tools/search/search.h"

/* Runs the configuration's `sweep` section, writes its table and prints its result. */
bool grid_lead(struct search *search, struct error *error);
