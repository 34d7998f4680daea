/* Solves a form's equations at one ridge, and from the same factor at others within a decade. */
#pragma once

#include "core/ridge/form.h"

#define MOST_NEARBY 4

struct solver {
    struct form *form;
    size_t length;    /* of the largest array of unknowns */
    double *unknowns; /* from the latest solve */
    double *nearby[MOST_NEARBY];
    double *penalty, *least_pivot, *terms[3];
};

/* Release it with owner_free(). */
struct solver *solver_new(struct form *form);

void solver_solve(struct solver *solver, size_t fold, double ridge);
/* These go on from that. The first is the largest share of any pivot that is penalty: how much the
 * ridge has shrunk the answer, on average over its directions. */
double solver_shrinkage(const struct solver *solver);
/* Fills `nearby` for these multiples of the ridge, to a few percent of their distance from
 * `unknowns`. */
void solver_estimate_nearby(struct solver *solver, const double *ratios, size_t count);
/* Whether that is quicker than two more solves. */
bool solver_estimates_quickly(const struct solver *solver);
