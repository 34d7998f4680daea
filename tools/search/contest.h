/* Some points, each evaluated on the same few seeds, so that luck favours none of them. */
#pragma once

#include "core/random.h"
#include "tools/search/genome.h"
#include "tools/search/search.h"

struct contest {
    struct search *search;
    const struct genome *genome;
    const char *score; /* the figure's dotted path */
    const double *points;
    size_t count, repeats;
    struct random seeds;
    struct search_stage stage; /* the caller names it; evaluation point * repeats + repeat */
};

/* Gives each point's mean score, or NAN if any of its evaluations failed. */
bool contest_run(struct contest *contest, double *scores, struct error *error);
uint64_t contest_seed(const struct contest *contest, size_t repeat);
/* Says why no point has a score. */
bool contest_explain(const struct contest *contest, struct error *error);
