#pragma once

#include "tools/search/search.h"

/* Runs the configuration's `evolve` section, writes its files and prints its result. */
bool evolution_lead(struct search *search, struct error *error);
