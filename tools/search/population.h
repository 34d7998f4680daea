/* Some points, each evaluated on the same few seeds, so that luck favours none of them. */
#pragma once

#include "core/random.h"
#include "tools/search/genome.h"
#include "tools/search/search.h"

struct population {
    struct search *search;
    const struct genome *genome;
    const char *score; /* the figure's dotted path */
    const double *points;
    size_t count, repeats;
    struct random seeds;
    struct search_stage stage; /* the caller names it; evaluation point * repeats + repeat */
};

/* A measurement keeps its seed, since that gave the task and the mask that were played into it. */
bool population_draws_seeds(const struct search *search);
void population_add_seed(const struct population *population, size_t repeat, json_t *candidate);
/* Evaluates them all, and gives each point's mean score. */
bool population_score(struct population *population, double *scores, struct error *error);
/* The mean of a figure for one point; NAN if any of its evaluations failed. */
double population_mean(const struct population *population, size_t point, const char *figure);
/* Whether the repeats of every point that did not fail are copies. */
bool population_has_copies(const struct population *population);
/* Says why no point has a score. */
bool population_explain(const struct population *population, struct error *error);
