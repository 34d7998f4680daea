#include "core/ridge/ridge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
#include "core/ridge/search.h"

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
                       "ridge regression takes at most %d features as it runs, and this readout "
                       "has %zu; use fewer states or past frames, the rule nlms, or reservoir fit",
                       RIDGE_MAX_FEATURES, features);
}

/* Fits all the frames, once for each ridge that a target has chosen. */
static void solve_chosen(struct solver *solver, struct ridge_solution *solution)
{
    const size_t targets = solution->map->targets, sides = solver->form->system.sides;
    double *chosen = OWNED_ARRAY(solver, double, solver->length);
    bool *done = OWNED_ARRAY(solver, bool, targets);
    for (size_t first = 0; first < targets; first++) {
        if (done[first])
            continue;
        solver_solve(solver, ALL_FRAMES, solution->ridge[first]);
        for (size_t t = first; t < targets; t++) {
            if (solution->ridge[t] != solution->ridge[first])
                continue;
            for (size_t i = t; i < solver->length; i += sides)
                chosen[i] = solver->unknowns[i];
            done[t] = true;
        }
    }
    solver->form->weigh(solver->form, chosen, solution->map);
}

void ridge_solve(const struct ridge_problem *problem, struct ridge_solution *solution)
{
    struct form *form = (problem->sums->rows ? form_by_frames : form_by_features)(problem);
    struct solver *solver = solver_new(form);
    ridge_search(problem, solver, solution);
    solve_chosen(solver, solution);
    owner_free(solver);
    form->free(form);
}
