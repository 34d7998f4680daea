#include <math.h>

#include "core/search/cmaes.h"
#include "tests/unit/test.h"

#define MAX_POPULATION 32

/* A narrow valley that lies across the axes, with its floor at 1, 2, 3... */
static double valley(const double *x, size_t n)
{
    double along = 0, squares = 0;
    for (size_t i = 0; i < n; i++) {
        along += x[i] - (double)(i + 1);
        squares += pow(x[i] - (double)(i + 1), 2);
    }
    return squares + 1e4 * along * along;
}

static double valley_with_holes(const double *x, size_t n)
{
    return fmod(fabs(x[0]) * 1e9, 1) < 0.3 ? NAN : valley(x, n);
}

static double flat(const double *x, size_t n)
{
    (void)x;
    (void)n;
    return NAN;
}

static struct cmaes *minimise(double (*function)(const double *, size_t), size_t n, int generations)
{
    const size_t population = cmaes_default_population(n);
    struct cmaes *cmaes = cmaes_new(n, population, random_stream(1, "test"));
    for (int generation = 0; generation < generations; generation++) {
        const double *points = cmaes_ask(cmaes);
        double scores[MAX_POPULATION];
        for (size_t i = 0; i < population; i++)
            scores[i] = function(points + i * n, n);
        cmaes_tell(cmaes, scores);
    }
    return cmaes;
}

START_TEST(finds_the_floor_of_a_slanted_valley)
{
    struct cmaes *cmaes = minimise(valley, _i, 400);
    ck_assert_double_lt(valley(cmaes_mean(cmaes), _i), 1e-10);
    ck_assert_double_lt(cmaes_deviation(cmaes, 0), 1e-4);
    owner_free(cmaes);
}

START_TEST(failed_points_only_slow_it)
{
    struct cmaes *cmaes = minimise(valley_with_holes, 5, 800);
    ck_assert_double_lt(valley(cmaes_mean(cmaes), 5), 1e-6);
    owner_free(cmaes);
}

START_TEST(stays_finite_with_nothing_to_go_by)
{
    struct cmaes *cmaes = minimise(flat, 3, 3000);
    ck_assert(isfinite(cmaes_ask(cmaes)[0]));
    owner_free(cmaes);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, finds_the_floor_of_a_slanted_valley, 1, 8);
    tcase_add_test(tests, failed_points_only_slow_it);
    tcase_add_test(tests, stays_finite_with_nothing_to_go_by);
}
