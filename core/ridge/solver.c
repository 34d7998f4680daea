#include "core/ridge/solver.h"

#include <math.h>
#include <string.h>

#include "core/owner.h"

/* Each is about half of the one before. */
#define SERIES_TERMS 7

struct solver *solver_new(struct form *form)
{
    struct solver *solver = NEW_OWNER(struct solver);
    const size_t size = form->system.size, length = size * form->system.sides;
    *solver = (struct solver){
        .form = form,
        .length = length,
        .unknowns = OWNED_ARRAY(solver, double, length),
        .penalty = OWNED_ARRAY(solver, double, size),
        .least_pivot = OWNED_ARRAY(solver, double, size),
    };
    return solver;
}

void solver_solve(struct solver *solver, size_t fold, double ridge)
{
    struct form *form = solver->form;
    const struct augmented *system = &form->system;
    form->pose(form, fold, ridge, solver->penalty);
    for (size_t i = 0; i < system->size; i++) {
        double *row = system->values + i * system->stride;
        row[i] += solver->penalty[i];
        /* No pivot is below its penalty, except by rounding. */
        solver->least_pivot[i] = solver->penalty[i] / 2;
        for (size_t t = 0; form->prior && t < system->sides; t++)
            row[system->size + t] += solver->penalty[i] * form->prior[i * system->sides + t];
    }
    SIMD_PICK(matrix_kernels)->solve(system, solver->least_pivot, solver->unknowns);
}

double solver_shrinkage(const struct solver *solver)
{
    const struct augmented *system = &solver->form->system;
    double most = 0;
    for (size_t i = 0; i < system->size; i++) {
        const double reciprocal = system->values[i * (system->stride + 1)];
        if (solver->penalty[i] > 0)
            most = fmax(most, reciprocal > 0 ? solver->penalty[i] * reciprocal * reciprocal : 1);
    }
    return most;
}

bool solver_estimates_quickly(const struct solver *solver)
{
    const struct augmented *system = &solver->form->system;
    return system->size > system->sides * 4 * SERIES_TERMS;
}

/* out = T v, where T = (A + penalty)^-1 penalty has its eigenvalues in (0, 1]. */
static void shrink(const struct solver *solver, const double *v, double *out)
{
    const struct augmented *system = &solver->form->system;
    for (size_t i = 0; i < system->size; i++)
        for (size_t at = i * system->sides; at < (i + 1) * system->sides; at++)
            out[at] = solver->penalty[i] * v[at];
    SIMD_PICK(matrix_kernels)->solve_again(system, out);
}

/* With r times the penalty, w becomes w - (r - 1) f(T) T (w - prior), where f(t) is
 * 1 / (1 + (r - 1) t). In Chebyshev polynomials C[k] of 2 t - 1 that is (1 + 2 sum of q^k C[k]) /
 * s, with s = sqrt(r) and q = (1 - s) / (1 + s). All r share the vectors. */
void solver_estimate_nearby(struct solver *solver, const double *ratios, size_t count)
{
    const struct form *form = solver->form;
    const size_t length = form->system.size * form->system.sides;
    for (size_t i = 0; i < LENGTH_OF(solver->terms); i++)
        solver->terms[i] = solver->terms[i] ?: OWNED_ARRAY(solver, double, solver->length);
    for (size_t side = 0; side < count; side++) {
        solver->nearby[side] = solver->nearby[side] ?: OWNED_ARRAY(solver, double, solver->length);
        memcpy(solver->nearby[side], solver->unknowns, length * sizeof(double));
    }
    double *term = solver->terms[0], *before = solver->terms[1], *next = solver->terms[2];
    for (size_t i = 0; i < length; i++)
        term[i] = solver->unknowns[i] - (form->prior ? form->prior[i] : 0);
    for (int k = 0; k < SERIES_TERMS; k++) {
        shrink(solver, term, next);
        for (size_t i = 0; k > 0 && i < length; i++)
            next[i] = k == 1 ? 2 * next[i] - term[i] : 4 * next[i] - 2 * term[i] - before[i];
        for (size_t side = 0; side < count; side++) {
            const double root = sqrt(ratios[side]), q = (1 - root) / (1 + root);
            /* The last term stands in for all the rest, which evens out the error. */
            const double weight = (1 - ratios[side]) / root * (k ? 2 * pow(q, k) : 1) /
                                  (k == SERIES_TERMS - 1 ? 1 - q * q : 1);
            for (size_t i = 0; i < length; i++)
                solver->nearby[side][i] += weight * next[i];
        }
        double *spare = before;
        before = term;
        term = next;
        next = spare;
    }
}
