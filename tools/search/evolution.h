/* What the parts of `reservoir evolve` share. */
#pragma once

#include "tools/search/genome.h"
#include "tools/search/search.h"

/* The best score seen was partly luck, so these are compared again at the end. Ties go to the
 * earlier. */
enum finalist {
    FINAL_MEAN,
    AVERAGED_MEAN,
    BEST_GENERATION,
    BEST_CANDIDATE,
    START,
    FINALISTS,
};

struct evolution {
    struct search *search;
    const struct evolve_config *settings;
    struct genome genome;
    size_t size, population_size; /* numbers in a point; points in a generation */
    const char *score;            /* the figure's dotted path */
    double sign;                  /* makes a score a loss */
    struct cmaes *cmaes;
    size_t generation; /* those finished */
    double *finalists; /* [FINALISTS][size] */
    double least_loss, least_median;
    int64_t save_at;
};

static inline double *finalist(const struct evolution *evolution, enum finalist which)
{
    return evolution->finalists + which * evolution->size;
}

/* Some points, each evaluated on the same few seeds, so that luck favours none of them. */
struct population {
    const struct evolution *evolution;
    const char *round; /* names the seeds */
    const double *points;
    size_t count, repeats;
    struct search_stage stage; /* the caller names it; evaluation point * repeats + repeat */
};

/* A measurement keeps its seed, since that gave the task and the mask that were played into it. */
bool draws_seeds(const struct search *search);
void population_add_seed(const struct population *population, size_t repeat, json_t *candidate);
bool population_evaluate(struct population *population, struct error *error);
json_t *population_result(const struct population *population, size_t index);
/* The mean of a figure for one point; NAN if any of its evaluations failed. */
double population_mean(const struct population *population, size_t point, const char *figure);
/* Whether the repeats of every point that did not fail are copies. */
bool population_has_copies(const struct population *population);
/* Says why no point has a score. */
bool population_explain_failure(const struct population *population, struct error *error);
void population_losses(const struct population *population, double *losses);
/* From 0, for the least; ties go to the earlier. */
size_t rank_of(const double *losses, size_t count, size_t index);
size_t with_rank(const double *losses, size_t count, size_t rank);

/* What follows "readouts.NAME." in a figure's path, or else all of it. */
const char *within_readout(const char *path);
bool evolution_save(const struct evolution *evolution, enum finalist which, const char *comment,
                    struct error *error);
bool evolution_conclude(struct evolution *evolution, struct error *error);
size_t conclusion_evaluations(const struct search *search);
