/* In a small problem all the folds climb through the ridges together. In a large one a single fold
 * scouts them, and all vote on those around its best. */
#include "core/ridge/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"

/* Candidates go 1, 3, 10, around the ridge that would halve a typical weight. */
#define DECADE 2
#define DECADES_BELOW 14
#define CANDIDATES (16 * DECADE + 1)
/* The search climbs until the held-out error is at least this many times its least. */
#define CLEARLY_WORSE 1.25
/* It passes over ridges that shrink the answer by less than this. */
#define SLIGHT_SHRINKAGE 0.01
/* With nothing to hold out: a hundredth of a typical diagonal element. */
#define BLIND_CANDIDATE ((DECADES_BELOW - 2) * DECADE)
/* No fold counts as worse than this many times the median fold. */
#define FOLD_CAP 4

/* From here on factorising is the cost, and one fold has frames enough to tell. */
#define LARGE_SIZE 256
#define LARGE_FRAMES 1000
/* A scout's fold may hold a glitch if its error at any lower ridge is this many times that of all
 * folds at its choice. A second one then scouts too. */
#define SUSPECT 2
#define MOST_SCOUTS 2
/* Squared errors within this ratio are as good as each other. */
#define ALIKE 1.01
/* The vote goes on past those that it began with while the next step promises this share. */
#define WORTH_A_STEP 0.001

struct search {
    const struct ridge_problem *problem;
    struct solver *solver;
    const struct form *form;
    size_t targets, sides, period;
    double ridges[CANDIDATES];
    size_t step; /* 1 if one factor gives the candidates around it, or else a decade */
    size_t folds[RIDGE_FOLDS], fold_count; /* those that hold some but not all frames */
    const size_t *voters;                  /* of those, the ones that are being asked */
    size_t voter_count;
    bool scored[CANDIDATES][RIDGE_FOLDS];
    double *fold_errors;    /* [CANDIDATES][RIDGE_FOLDS][sides]: mean squared errors */
    bool tried[CANDIDATES]; /* by these voters */
    double *errors;         /* [CANDIDATES][sides]: theirs, as a sum over all the frames */
};

static double *fold_errors(const struct search *search, size_t candidate, size_t fold)
{
    return search->fold_errors + (candidate * RIDGE_FOLDS + fold) * search->sides;
}

static void score(struct search *search, size_t candidate, size_t fold, const double *unknowns)
{
    struct form *form = search->solver->form;
    form->score(form, fold, unknowns, fold_errors(search, candidate, fold));
    search->scored[candidate][fold] = true;
}

static void hold_out(struct search *search, size_t candidate, size_t fold)
{
    solver_solve(search->solver, fold, search->ridges[candidate]);
    score(search, candidate, fold, search->solver->unknowns);
}

static int compare_reals(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* A fold that alone holds a start-up transient or a glitch is predicted wildly by the others,
 * though the final weights will have seen it. Uncapped, it would demand a ridge that ruins all the
 * rest. */
static double pool_errors(const struct search *search, size_t candidate, size_t target)
{
    double sorted[RIDGE_FOLDS], sum = 0, frames = 0;
    const size_t count = search->voter_count;
    for (size_t i = 0; i < count; i++)
        sorted[i] = fold_errors(search, candidate, search->voters[i])[target];
    qsort(sorted, count, sizeof *sorted, compare_reals);
    for (size_t i = 0; i < count; i++) {
        const size_t fold = search->voters[i];
        frames += (double)search->form->counts[fold];
        sum += fmin(fold_errors(search, candidate, fold)[target], FOLD_CAP * sorted[count / 2]) *
               (double)search->form->counts[fold];
    }
    return count ? sum * ((double)search->form->counts[ALL_FRAMES] / frames) : NAN;
}

static void try_ridge(struct search *search, size_t candidate)
{
    for (size_t i = 0; i < search->voter_count; i++)
        if (!search->scored[candidate][search->voters[i]])
            hold_out(search, candidate, search->voters[i]);
    for (size_t t = 0; t < search->targets; t++)
        search->errors[candidate * search->sides + t] = pool_errors(search, candidate, t);
    search->tried[candidate] = true;
}

static void ask(struct search *search, size_t first, size_t count)
{
    search->voters = search->folds + first;
    search->voter_count = count;
    for (size_t candidate = 0; candidate < CANDIDATES; candidate++) {
        bool known = count;
        for (size_t i = 0; i < count; i++)
            known &= search->scored[candidate][search->voters[i]];
        search->tried[candidate] = false;
        if (known)
            try_ridge(search, candidate);
    }
}

/* Tries those within a decade, with one factorisation a fold if it can. */
static void try_around(struct search *search, size_t middle)
{
    struct solver *solver = search->solver;
    middle = min_count(max_count(middle, DECADE), CANDIDATES - 1 - DECADE);
    for (size_t i = 0; i < search->voter_count && search->step == 1; i++) {
        const size_t fold = search->voters[i];
        size_t wanted[MOST_NEARBY], count = 0;
        double ratios[MOST_NEARBY];
        for (size_t candidate = middle - DECADE; candidate <= middle + DECADE; candidate++)
            if (candidate != middle && !search->scored[candidate][fold]) {
                ratios[count] = search->ridges[candidate] / search->ridges[middle];
                wanted[count++] = candidate;
            }
        if (count + !search->scored[middle][fold] < 2)
            continue;
        hold_out(search, middle, fold);
        solver_estimate_nearby(solver, ratios, count);
        while (count--)
            score(search, wanted[count], fold, solver->nearby[count]);
    }
    for (size_t candidate = middle - DECADE; candidate <= middle + DECADE;
         candidate += search->step)
        try_ridge(search, candidate);
}

/* The least error of `target` and of its rivals, which are `period` apart. */
static double least_error(const struct search *search, size_t candidate, size_t target,
                          size_t period)
{
    double least = INFINITY;
    for (size_t t = target; search->tried[candidate] && t < search->targets; t += period)
        least = fmin(least, search->errors[candidate * search->sides + t]);
    return least;
}

/* The largest of those tried whose error is within `ratio` of the least. */
static size_t best_candidate(const struct search *search, size_t target, size_t period,
                             double ratio)
{
    double least = INFINITY;
    for (size_t candidate = 0; candidate < CANDIDATES; candidate++)
        least = fmin(least, least_error(search, candidate, target, period));
    size_t best = CANDIDATES - 1;
    while (best > 0 &&
           !(search->tried[best] && least_error(search, best, target, period) <= ratio * least))
        best--;
    return best;
}

static bool is_too_large(const struct search *search, size_t candidate, double ratio)
{
    const size_t period = search->period;
    for (size_t t = 0; t < period; t++) {
        const size_t best = best_candidate(search, t, period, 1);
        const double least = least_error(search, best, t, period);
        const bool useless = least > search->form->squares[t];
        if (useless || candidate < best ||
            least_error(search, candidate, t, period) <= ratio * least)
            return false;
    }
    return true;
}

/* From the very bottom, since a signal may lie far beneath a stretch where the error is level. */
static void climb(struct search *search)
{
    /* The most of the error that is variance, which is all that a larger ridge can still remove. */
    const double posed = (double)search->form->counts[ALL_FRAMES] * (RIDGE_FOLDS - 1) / RIDGE_FOLDS;
    const double variance = fmin(1, (double)search->problem->sums->shape.features / posed);
    hold_out(search, 0, *search->voters);
    try_ridge(search, 0);
    const double level = log10(SLIGHT_SHRINKAGE / solver_shrinkage(search->solver));
    const size_t start = DECADE * (size_t)fmin(fmax(level, 0), DECADES_BELOW - 1) + search->step;
    for (size_t lowest = start; lowest < CANDIDATES; lowest += 2 * DECADE + search->step) {
        try_around(search, lowest + DECADE);
        if (is_too_large(search, min_count(lowest + 2 * DECADE, CANDIDATES - 1),
                         fmax(CLEARLY_WORSE, 1 + variance)))
            break;
    }
}

static void search_small(struct search *search)
{
    climb(search);
    for (size_t t = 0; t < search->period; t++)
        for (size_t best; (best = best_candidate(search, t, search->period, 1)) > 0 &&
                          !search->tried[best - search->step];)
            try_ridge(search, best - search->step);
}

/* While the best lies at an edge of those tried, and the error still falls towards that. */
static void follow_slope(struct search *search, size_t target)
{
    for (const size_t period = search->period, step = search->step;;) {
        const size_t best = best_candidate(search, target, period, 1);
        if (best == 0 || best == CANDIDATES - 1 ||
            (search->tried[best - step] && search->tried[best + step]))
            return;
        const bool rising = search->tried[best - step];
        const size_t inner = rising ? best - step : best + step;
        const double least = least_error(search, best, target, period);
        const double second = least_error(search, inner, target, period), gain = second - least;
        /* Gains that have begun to dwindle go on doing so. At least three lie together. */
        const double before = least_error(search, 2 * inner - best, target, period) - second;
        if (!((before > gain ? gain * gain / before : gain) > WORTH_A_STEP * least))
            return;
        try_around(search, rising ? best + DECADE : best - min_count(best, DECADE));
    }
}

/* One fold scouts, and all vote on its choice. Returns whether that fold can be trusted. */
static bool scout_and_vote(struct search *search, size_t index)
{
    const size_t period = search->period;
    size_t *choices = OWNED_ARRAY(search, size_t, period);
    double *worst = OWNED_ARRAY(search, double, period);
    ask(search, index, 1);
    climb(search);
    for (size_t t = 0; t < period; t++) {
        choices[t] = best_candidate(search, t, period, ALIKE);
        for (size_t candidate = 0; candidate <= choices[t]; candidate++)
            if (search->tried[candidate])
                worst[t] = fmax(worst[t], least_error(search, candidate, t, period));
    }
    ask(search, 0, search->fold_count);
    bool trusted = true;
    for (size_t t = 0; t < period; t++) {
        if (!search->tried[choices[t]])
            try_around(search, choices[t]);
        follow_slope(search, t);
        trusted &= worst[t] <= SUSPECT * least_error(search, choices[t], t, period);
    }
    return trusted;
}

/* The first fold holds any start-up transient, so the last go scouting. */
static void search_large(struct search *search)
{
    for (size_t scouts = 1; scouts <= min_count(MOST_SCOUTS, search->fold_count); scouts++)
        if (scout_and_vote(search, search->fold_count - scouts))
            break;
}

/* More candidates fit more of the folds' noise, so one between decades must win by `ratio`. */
static size_t choose(const struct search *search, size_t target, double ratio)
{
    const size_t all = search->targets, best = best_candidate(search, target, all, 1);
    if (best % DECADE == 0)
        return best;
    const double below = least_error(search, best - 1, target, all);
    const double above = least_error(search, best + 1, target, all);
    if (fmin(below, above) > ratio * least_error(search, best, target, all))
        return best;
    return below < above ? best - 1 : best + 1;
}

static struct search *search_new(const struct ridge_problem *problem, struct solver *solver)
{
    const struct form *form = solver->form;
    const size_t targets = problem->sums->shape.targets, sides = form->system.sides;
    struct search *search = NEW_OWNER(struct search);
    *search = (struct search){
        problem,
        solver,
        form,
        targets,
        sides,
        problem->period ?: targets,
        .step = solver_estimates_quickly(solver) ? 1 : DECADE,
        .fold_errors = OWNED_ARRAY(search, double, (sides * CANDIDATES * RIDGE_FOLDS)),
        .errors = OWNED_ARRAY(search, double, (sides * CANDIDATES)),
    };
    /* The mean eigenvalue: with fewer frames than features, each gathers the spread of several. */
    const double frames = (double)form->counts[ALL_FRAMES];
    const double typical = (problem->standardise ? frames : form->typical) *
                           fmax(1, (double)problem->sums->shape.features / fmax(frames, 1));
    const double lowest = (typical > 0 ? round(log10(typical)) : 0) - DECADES_BELOW;
    for (size_t candidate = 0; candidate < CANDIDATES; candidate++) {
        const double digit = candidate % DECADE ? 3 : 1,
                     power = lowest + floor((double)candidate / DECADE);
        const double ridge = digit * pow(10, fmax(power, 0)) / pow(10, fmax(-power, 0));
        search->ridges[candidate] = isnan(problem->ridge) ? ridge : problem->ridge;
    }
    for (size_t fold = 0; fold < RIDGE_FOLDS; fold++)
        if (form->counts[fold] > 0 && form->counts[fold] < form->counts[ALL_FRAMES])
            search->folds[search->fold_count++] = fold;
    ask(search, 0, search->fold_count);
    return search;
}

void ridge_search(const struct ridge_problem *problem, struct solver *solver,
                  struct ridge_solution *solution)
{
    struct search *search = search_new(problem, solver);
    const struct form *form = solver->form;
    const bool large = form->system.size >= LARGE_SIZE && form->counts[ALL_FRAMES] >= LARGE_FRAMES;
    if (!isnan(problem->ridge) || search->voter_count == 0)
        try_ridge(search, BLIND_CANDIDATE);
    else if (large)
        search_large(search);
    else
        search_small(search);
    for (size_t t = 0; t < search->targets; t++) {
        const size_t best = choose(search, t, large ? ALIKE * ALIKE : INFINITY);
        solution->ridge[t] = search->ridges[best];
        solution->held_out_nmse[t] =
            form->squares[t] > 0 ? search->errors[best * search->sides + t] / form->squares[t]
                                 : NAN;
    }
    owner_free(search);
}
