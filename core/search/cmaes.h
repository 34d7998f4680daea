/* The covariance matrix adaptation evolution strategy, with negative weights for the worse half of
 * each generation. It minimises, and starts as a unit normal distribution about the origin: scale
 * and shift its points to suit. */
#pragma once

#include "core/owner.h"
#include "core/random.h"

struct cmaes;

size_t cmaes_default_population(size_t dimensions);

/* The population is at least 4. Release it with owner_free(). */
struct cmaes *cmaes_new(size_t dimensions, size_t population, struct random stream);

/* This generation's points, [population][dimensions], valid until cmaes_tell(). */
const double *cmaes_ask(struct cmaes *cmaes);
/* One score for each point. Only their order counts, and NAN comes last. */
void cmaes_tell(struct cmaes *cmaes, const double *scores);

const double *cmaes_mean(const struct cmaes *cmaes);
/* The standard deviation of one coordinate of the points. */
double cmaes_deviation(const struct cmaes *cmaes, size_t dimension);
