#include "core/ridge/ridge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/block.h"
#include "core/memory.h"

/* Candidates are powers of ten, around the ridge that would halve a typical weight. */
#define DECADES_BELOW 14
#define CANDIDATES 17
/* The search climbs until the held-out error is this many times its least. With few frames for each
 * feature that error can have several dips, so it then climbs to the top. */
#define CLEARLY_WORSE 1.25
#define AMPLE_FRAMES 10
/* With nothing to hold out: a hundredth of a typical diagonal element. */
#define BLIND_CANDIDATE (DECADES_BELOW - 2)
/* No fold counts as worse than this many times the median fold. */
#define FOLD_CAP 4
/* Rounding in the sums hides anything below this share of a diagonal element. */
#define LEAST_PENALTY 1e-14

struct ridge_solver {
    const struct ridge_problem *problem;
    const struct matrix_kernels *kernels;
    size_t targets, size, sides;
    struct gram *total;
    const struct gram *held_out[RIDGE_FOLDS]; /* the folds that hold some but not all frames */
    size_t held_out_count;
    double *fold_errors;       /* [RIDGE_FOLDS][sides]: mean squared errors */
    struct gram *system;       /* the frames being fitted; solving destroys its products */
    double *least_pivot;       /* [size] */
    double *w;                 /* [size][sides] */
    double *scratch;           /* [MATRIX_TILE][sides] */
    double *errors;            /* [CANDIDATES][sides]: sums of squared held-out errors */
    double ridges[CANDIDATES]; /* NAN until tried */
};

struct ridge_solution *ridge_solution_new(size_t features, size_t targets)
{
    struct ridge_solution *solution = NEW(struct ridge_solution);
    solution->map = linear_map_new(features, targets);
    solution->ridge = NEW_ARRAY(double, targets);
    solution->held_out_nmse = NEW_ARRAY(double, targets);
    return solution;
}

void ridge_solution_free(struct ridge_solution *solution)
{
    if (!solution)
        return;
    linear_map_free(solution->map);
    free(solution->ridge);
    free(solution->held_out_nmse);
    free(solution);
}

bool ridge_check_size(size_t features, struct error *error)
{
    if (features <= RIDGE_MAX_FEATURES)
        return true;
    return error_input(error,
                       "ridge regression takes at most %d features, and this readout has %zu; use "
                       "fewer states or past frames, or the rule nlms",
                       RIDGE_MAX_FEATURES, features);
}

static double *row_of(const struct gram *gram, size_t i)
{
    return gram->products.values + i * gram->products.stride;
}

/* Leaves the weights of solver->system in solver->w. */
static void solve_system(struct ridge_solver *solver, double ridge)
{
    const struct linear_map *prior = solver->problem->prior;
    const size_t features = solver->total->features;
    const double count = (double)max_count(solver->total->count, 1);
    for (size_t i = 0; i < features; i++) {
        const double spread = row_of(solver->total, i)[i];
        const double penalty = fmax(solver->problem->standardise ? ridge * spread / count : ridge,
                                    LEAST_PENALTY * spread);
        double *row = row_of(solver->system, i);
        row[i] += penalty;
        /* No pivot is below its penalty, except by rounding. */
        solver->least_pivot[i] = penalty / 2;
        for (size_t t = 0; prior && t < solver->targets; t++)
            row[solver->size + t] += penalty * prior->weights[t * row_stride(features) + i];
    }
    solver->kernels->solve(&solver->system->products, solver->least_pivot, solver->w);
}

/* For each target, the mean of `frames` that the weights leave unexplained. */
static void find_offsets(const struct ridge_solver *solver, const struct gram *frames,
                         double *restrict offsets)
{
    for (size_t t = 0; t < solver->sides; t++)
        offsets[t] = frames->mean[solver->size + t];
    for (size_t i = 0; i < frames->features; i++)
        for (size_t t = 0; t < solver->sides; t++)
            offsets[t] -= solver->w[i * solver->sides + t] * frames->mean[i];
}

/* Fits the other frames, and gives the mean squared errors of the fold. */
static void hold_out(struct ridge_solver *solver, const struct gram *fold, double ridge,
                     double *errors)
{
    gram_remove(solver->system, solver->total, fold);
    solve_system(solver, ridge);
    memset(errors, 0, solver->sides * sizeof *errors);
    solver->kernels->add_quadratic_forms(&fold->products, solver->w, solver->scratch, errors);
    double *intercepts = solver->scratch, *offsets = solver->scratch + solver->sides;
    find_offsets(solver, solver->system, intercepts);
    find_offsets(solver, fold, offsets);
    for (size_t t = 0; t < solver->targets; t++) {
        const double bias = offsets[t] - intercepts[t];
        /* A perfect fit may round to either side of 0. */
        errors[t] = fabs(errors[t] + fold->squares[t]) / (double)fold->count + bias * bias;
    }
}

static int compare_reals(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* A fold that alone holds a start-up transient or a glitch is predicted wildly by the others,
 * though the final weights will have seen it. Uncapped, it would demand a ridge that ruins all the
 * rest. */
static double pool_errors(const struct ridge_solver *solver, size_t target)
{
    double sorted[RIDGE_FOLDS], sum = 0;
    const size_t count = solver->held_out_count;
    for (size_t i = 0; i < count; i++)
        sorted[i] = solver->fold_errors[i * solver->sides + target];
    qsort(sorted, count, sizeof *sorted, compare_reals);
    for (size_t i = 0; i < count; i++)
        sum += fmin(solver->fold_errors[i * solver->sides + target], FOLD_CAP * sorted[count / 2]) *
               (double)solver->held_out[i]->count;
    return sum;
}

static void try_ridge(struct ridge_solver *solver, size_t candidate, double ridge)
{
    for (size_t i = 0; i < solver->held_out_count; i++)
        hold_out(solver, solver->held_out[i], ridge, solver->fold_errors + i * solver->sides);
    for (size_t t = 0; t < solver->targets; t++)
        solver->errors[candidate * solver->sides + t] = pool_errors(solver, t);
    solver->ridges[candidate] = ridge;
}

/* The least error of `target` and of its rivals, which are `period` apart. */
static double least_error(const struct ridge_solver *solver, size_t candidate, size_t target,
                          size_t period)
{
    double least = INFINITY;
    for (size_t t = target; t < solver->targets; t += period)
        least = fmin(least, solver->errors[candidate * solver->sides + t]);
    return least;
}

/* Of those tried. A tie goes to the larger ridge. */
static size_t best_candidate(const struct ridge_solver *solver, size_t target, size_t period)
{
    size_t best = 0;
    for (size_t candidate = 1; candidate < CANDIDATES; candidate++)
        if (!isnan(solver->ridges[candidate]) && least_error(solver, candidate, target, period) <=
                                                     least_error(solver, best, target, period))
            best = candidate;
    return best;
}

static bool is_clearly_too_large(const struct ridge_solver *solver, size_t candidate, size_t period)
{
    if (solver->total->count < AMPLE_FRAMES * solver->total->features)
        return false;
    for (size_t t = 0; t < period; t++) {
        const double least = least_error(solver, best_candidate(solver, t, period), t, period);
        const bool useless = least > solver->total->squares[t];
        if (useless || least_error(solver, candidate, t, period) <= CLEARLY_WORSE * least)
            return false;
    }
    return true;
}

static double lowest_exponent(const struct ridge_solver *solver)
{
    const struct gram *total = solver->total;
    double typical = 0;
    for (size_t i = 0; i < total->features; i++)
        typical += row_of(total, i)[i] / (double)total->features;
    if (solver->problem->standardise)
        typical = (double)total->count;
    return (typical > 0 ? round(log10(typical)) : 0) - DECADES_BELOW;
}

/* Climbs two decades at a time, then tries the decades on both sides of each target's best. */
static void search_ridges(struct ridge_solver *solver)
{
    const size_t period = solver->problem->period ? solver->problem->period : solver->targets;
    const double lowest = lowest_exponent(solver);
    for (size_t candidate = 0; candidate < CANDIDATES; candidate += 2) {
        try_ridge(solver, candidate, pow(10, lowest + (double)candidate));
        if (is_clearly_too_large(solver, candidate, period))
            break;
    }
    bool wanted[CANDIDATES] = {0};
    for (size_t t = 0; t < period; t++)
        wanted[best_candidate(solver, t, period)] = true;
    for (size_t candidate = 1; candidate < CANDIDATES; candidate += 2)
        if (wanted[candidate - 1] || wanted[candidate + 1])
            try_ridge(solver, candidate, pow(10, lowest + (double)candidate));
}

/* Fits all the frames, for the targets that chose this candidate. */
static void solve_chosen(struct ridge_solver *solver, size_t candidate,
                         struct ridge_solution *solution)
{
    struct linear_map *map = solution->map;
    const double ridge = solver->ridges[candidate];
    bool solved = false;
    for (size_t t = 0; t < solver->targets; t++) {
        if (solution->ridge[t] != ridge)
            continue;
        if (!solved) {
            gram_copy(solver->system, solver->total);
            solve_system(solver, ridge);
            find_offsets(solver, solver->total, solver->scratch);
            solved = true;
        }
        for (size_t i = 0; i < map->features; i++)
            map->weights[t * row_stride(map->features) + i] = solver->w[i * solver->sides + t];
        map->intercepts[t] = solver->scratch[t];
    }
}

static void choose_ridges(const struct ridge_solver *solver, struct ridge_solution *solution)
{
    for (size_t t = 0; t < solver->targets; t++) {
        const size_t best = best_candidate(solver, t, solver->targets);
        const double spread = solver->total->squares[t];
        solution->ridge[t] = solver->ridges[best];
        solution->held_out_nmse[t] = solver->held_out_count > 0 && spread > 0
                                         ? solver->errors[best * solver->sides + t] / spread
                                         : NAN;
    }
}

static struct ridge_solver solver_start(const struct ridge_problem *problem)
{
    const struct gram *first = problem->folds[0];
    const size_t size = first->products.size, sides = first->products.sides;
    struct ridge_solver solver = {
        .problem = problem,
        .kernels = SIMD_PICK(matrix_kernels),
        .targets = first->targets,
        .size = size,
        .sides = sides,
        .total = gram_new(first->features, first->targets, first->centred),
        .system = gram_new(first->features, first->targets, first->centred),
        .least_pivot = NEW_ARRAY(double, size),
        .w = NEW_ARRAY(double, (size * sides)),
        .scratch = NEW_ARRAY(double, (MATRIX_TILE * sides)),
        .fold_errors = NEW_ARRAY(double, (RIDGE_FOLDS * sides)),
        .errors = NEW_ARRAY(double, (CANDIDATES * sides)),
    };
    for (size_t i = 0; i < problem->fold_count; i++)
        gram_join(solver.total, solver.total, problem->folds[i]);
    for (size_t i = 0; i < problem->fold_count; i++)
        if (problem->folds[i]->count > 0 && problem->folds[i]->count < solver.total->count)
            solver.held_out[solver.held_out_count++] = problem->folds[i];
    for (size_t candidate = 0; candidate < CANDIDATES; candidate++)
        solver.ridges[candidate] = NAN;
    return solver;
}

static void solver_end(struct ridge_solver *solver)
{
    gram_free(solver->total);
    gram_free(solver->system);
    free(solver->least_pivot);
    free(solver->w);
    free(solver->scratch);
    free(solver->fold_errors);
    free(solver->errors);
}

void ridge_solve(const struct ridge_problem *problem, struct ridge_solution *solution)
{
    struct ridge_solver solver = solver_start(problem);
    if (!isnan(problem->ridge))
        try_ridge(&solver, 0, problem->ridge);
    else if (solver.held_out_count == 0)
        try_ridge(&solver, 0, pow(10, lowest_exponent(&solver) + BLIND_CANDIDATE));
    else
        search_ridges(&solver);
    choose_ridges(&solver, solution);
    for (size_t candidate = 0; candidate < CANDIDATES; candidate++)
        solve_chosen(&solver, candidate, solution);
    solver_end(&solver);
}
