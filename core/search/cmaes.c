/* Names follow Hansen's tutorial, where x = mean + sigma y, y = C^(1/2) z and z is unit normal. */
#include "core/search/cmaes.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"

#define MAX_CONDITION 1e14

struct rank {
    double score;
    size_t index;
};

struct cmaes {
    int n, population, parents;
    struct random stream;
    uint64_t generation;

    double *weights; /* by rank: the parents' sum to 1, and the rest are negative */
    double effective_parents;
    double rank_one_rate, rank_mu_rate, path_rate, sigma_rate, sigma_damping;

    double sigma;
    double *mean, *path, *sigma_path;
    double *covariance, *root; /* C, in its upper triangle, and C^(1/2) */

    double *z, *y, *x; /* each [population][n] */
    float *draws;
    struct rank *ranks;
    double *vectors, *values;
};

size_t cmaes_default_population(size_t dimensions)
{
    return 4 + (size_t)(3 * log((double)dimensions));
}

/* How many equal weights would select as sharply as these. */
static double effective_count(const double *weights, int count)
{
    return pow(cblas_dasum(count, weights, 1) / cblas_dnrm2(count, weights, 1), 2);
}

static void set_rates(struct cmaes *cmaes)
{
    const double n = cmaes->n, mu = cmaes->effective_parents;
    cmaes->rank_one_rate = 2 / (pow(n + 1.3, 2) + mu);
    cmaes->rank_mu_rate =
        fmin(1 - cmaes->rank_one_rate, 2 * (mu - 1.75 + 1 / mu) / (pow(n + 2, 2) + mu));
    cmaes->path_rate = (4 + mu / n) / (n + 4 + 2 * mu / n);
    cmaes->sigma_rate = (mu + 2) / (n + mu + 5);
    cmaes->sigma_damping = 1 + cmaes->sigma_rate + 2 * fmax(0, sqrt((mu - 1) / (n + 1)) - 1);
}

static void set_weights_and_rates(struct cmaes *cmaes)
{
    const int parents = cmaes->parents, others = cmaes->population - parents;
    double *best = cmaes->weights, *worst = best + parents;
    for (int i = 0; i < cmaes->population; i++)
        best[i] = log((cmaes->population + 1) / (2.0 * (i + 1)));
    cmaes->effective_parents = effective_count(best, parents);
    set_rates(cmaes);

    /* The last bound keeps C positive definite. */
    const double one = cmaes->rank_one_rate, mu = cmaes->rank_mu_rate;
    const double selective =
        1 + 2 * effective_count(worst, others) / (cmaes->effective_parents + 2);
    const double negative = fmin(fmin(1 + one / mu, selective), (1 - one - mu) / (cmaes->n * mu));
    cblas_dscal(parents, 1 / cblas_dasum(parents, best, 1), best, 1);
    cblas_dscal(others, negative / cblas_dasum(others, worst, 1), worst, 1);
}

struct cmaes *cmaes_new(size_t dimensions, size_t population, struct random stream)
{
    const size_t square = dimensions * dimensions, points = population * dimensions;
    struct cmaes *cmaes = NEW_OWNER(struct cmaes);
    *cmaes = (struct cmaes){
        .n = (int)dimensions,
        .population = (int)population,
        .parents = (int)population / 2,
        .stream = stream,
        .weights = OWNED_ARRAY(cmaes, double, population),
        .sigma = 1,
        .mean = OWNED_ARRAY(cmaes, double, dimensions),
        .path = OWNED_ARRAY(cmaes, double, dimensions),
        .sigma_path = OWNED_ARRAY(cmaes, double, dimensions),
        .covariance = OWNED_ARRAY(cmaes, double, square),
        .root = OWNED_ARRAY(cmaes, double, square),
        .z = OWNED_ARRAY(cmaes, double, points),
        .y = OWNED_ARRAY(cmaes, double, points),
        .x = OWNED_ARRAY(cmaes, double, points),
        .draws = OWNED_ARRAY(cmaes, float, points),
        .ranks = OWNED_ARRAY(cmaes, struct rank, population),
        .vectors = OWNED_ARRAY(cmaes, double, square),
        .values = OWNED_ARRAY(cmaes, double, dimensions),
    };
    for (size_t i = 0; i < square; i += dimensions + 1)
        cmaes->covariance[i] = cmaes->root[i] = 1;
    set_weights_and_rates(cmaes);
    return cmaes;
}

const double *cmaes_ask(struct cmaes *cmaes)
{
    const int n = cmaes->n;
    const size_t count = (size_t)cmaes->population * n;
    random_normal(random_fork(cmaes->stream, cmaes->generation), 0, count, cmaes->draws);
    for (size_t i = 0; i < count; i++)
        cmaes->z[i] = cmaes->draws[i];
    cblas_dsymm(CblasRowMajor, CblasRight, CblasUpper, cmaes->population, n, 1, cmaes->root, n,
                cmaes->z, n, 0, cmaes->y, n);
    for (size_t i = 0; i < count; i++)
        cmaes->x[i] = cmaes->mean[i % n] + cmaes->sigma * cmaes->y[i];
    return cmaes->x;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static const double *ranked(const struct cmaes *cmaes, const double *points, int rank)
{
    return points + cmaes->ranks[rank].index * cmaes->n;
}

/* sum = keep sum + gain (the parents' weighted mean) */
static void recombine(const struct cmaes *cmaes, double keep, double gain, const double *points,
                      double *sum)
{
    cblas_dscal(cmaes->n, keep, sum, 1);
    for (int rank = 0; rank < cmaes->parents; rank++)
        cblas_daxpy(cmaes->n, gain * cmaes->weights[rank], ranked(cmaes, points, rank), 1, sum, 1);
}

/* The gain that keeps a path at unit variance while selection is random. */
static double path_gain(const struct cmaes *cmaes, double rate)
{
    return sqrt(rate * (2 - rate) * cmaes->effective_parents);
}

static void adapt_covariance(struct cmaes *cmaes, bool stalled)
{
    const int n = cmaes->n;
    const double rate = cmaes->path_rate;
    recombine(cmaes, 1 - rate, stalled ? 0 : path_gain(cmaes, rate), cmaes->y, cmaes->path);

    double keep = 1 - cmaes->rank_one_rate * (stalled ? 1 - rate * (2 - rate) : 1);
    for (int rank = 0; rank < cmaes->population; rank++)
        keep -= cmaes->rank_mu_rate * cmaes->weights[rank];
    cblas_dscal(n * n, keep, cmaes->covariance, 1);
    cblas_dsyr(CblasRowMajor, CblasUpper, n, cmaes->rank_one_rate, cmaes->path, 1,
               cmaes->covariance, n);
    for (int rank = 0; rank < cmaes->population; rank++) {
        double weight = cmaes->weights[rank];
        if (weight < 0)
            weight *= n / (pow(cblas_dnrm2(n, ranked(cmaes, cmaes->z, rank), 1), 2) + 1e-12);
        cblas_dsyr(CblasRowMajor, CblasUpper, n, cmaes->rank_mu_rate * weight,
                   ranked(cmaes, cmaes->y, rank), 1, cmaes->covariance, n);
    }
}

/* The symmetric root, unlike the eigenvectors, changes little when C does, so a search that is
 * replayed on another processor takes the same course. If LAPACK fails, the last root serves. */
static void take_root(struct cmaes *cmaes)
{
    const int n = cmaes->n;
    memcpy(cmaes->vectors, cmaes->covariance, (size_t)n * n * sizeof *cmaes->vectors);
    /* Read by columns, our upper triangle is the lower one, and each vector comes back as a row. */
    if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', n, cmaes->vectors, n, cmaes->values) != 0)
        return;
    const double least = cmaes->values[n - 1] / MAX_CONDITION;
    for (int i = 0; i < n; i++)
        cblas_dscal(n, pow(fmax(cmaes->values[i], least), 0.25), cmaes->vectors + (size_t)i * n, 1);
    cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, n, n, 1, cmaes->vectors, n, 0, cmaes->root,
                n);
}

void cmaes_tell(struct cmaes *cmaes, const double *scores)
{
    for (int i = 0; i < cmaes->population; i++)
        cmaes->ranks[i] = (struct rank){isnan(scores[i]) ? INFINITY : scores[i], i};
    qsort(cmaes->ranks, cmaes->population, sizeof *cmaes->ranks, compare_ranks);
    cmaes->generation++;

    const double n = cmaes->n, rate = cmaes->sigma_rate;
    recombine(cmaes, 1, cmaes->sigma, cmaes->y, cmaes->mean);
    recombine(cmaes, 1 - rate, path_gain(cmaes, rate), cmaes->z, cmaes->sigma_path);
    const double expected = sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
    const double length = cblas_dnrm2(cmaes->n, cmaes->sigma_path, 1) / expected;
    cmaes->sigma *= exp(fmin(1, rate / cmaes->sigma_damping * (length - 1)));

    /* While sigma is still catching up, the path would stretch C too far. */
    const double built_up = sqrt(1 - pow(1 - rate, 2 * (double)cmaes->generation));
    adapt_covariance(cmaes, length / built_up >= 1.4 + 2 / (n + 1));
    take_root(cmaes);
}

const double *cmaes_mean(const struct cmaes *cmaes)
{
    return cmaes->mean;
}

double cmaes_deviation(const struct cmaes *cmaes, size_t dimension)
{
    return cmaes->sigma * sqrt(fmax(0, cmaes->covariance[dimension * (cmaes->n + 1)]));
}
