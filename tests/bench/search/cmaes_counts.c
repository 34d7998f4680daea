/* Prints the evaluations that our CMA-ES needs for each seed, or 0 where it gave up. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/search/cmaes.h"

/* The same as in cmaes_peer.py. */
#define GOAL 1e-8
#define STUCK 1e-9

static double evaluate(const char *function, const double *point, size_t n)
{
    const bool rosenbrock = strcmp(function, "rosenbrock") == 0;
    const double condition = strcmp(function, "ellipsoid") == 0 ? 1e6 : 1;
    double sum = 0;
    for (size_t i = 0; i < n; i++) {
        if (!rosenbrock)
            sum += pow(condition, (double)i / (double)(n - 1)) * pow(point[i] - 3, 2);
        else if (i + 1 < n)
            sum += 100 * pow(point[i + 1] - point[i] * point[i], 2) + pow(point[i] - 1, 2);
    }
    return sum;
}

static size_t count_evaluations(const char *function, size_t n, uint64_t seed)
{
    const size_t population = cmaes_default_population(n);
    struct cmaes *cmaes = cmaes_new(n, population, random_stream(seed, "benchmark"));
    double *scores = NEW_ARRAY(double, population), least, most;
    size_t evaluations = 0;
    do {
        const double *points = cmaes_ask(cmaes);
        least = INFINITY;
        most = -INFINITY;
        for (size_t i = 0; i < population; i++) {
            scores[i] = evaluate(function, points + i * n, n);
            least = fmin(least, scores[i]);
            most = fmax(most, scores[i]);
        }
        cmaes_tell(cmaes, scores);
        evaluations += population;
    } while (least > GOAL && most - least > STUCK * least);
    free(scores);
    owner_free(cmaes);
    return least <= GOAL ? evaluations : 0;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: cmaes_counts sphere|ellipsoid|rosenbrock DIMENSIONS SEEDS\n", stderr);
        return 2;
    }
    for (uint64_t seed = 0; seed < strtoul(argv[3], NULL, 10); seed++)
        printf("%zu\n", count_evaluations(argv[1], strtoul(argv[2], NULL, 10), seed));
    return 0;
}
