/* Chooses the ridge by cross-validation. */
#pragma once

#include "core/ridge/solver.h"

/* Fills in the solution's `ridge` and `held_out_nmse`. */
void ridge_search(const struct ridge_problem *problem, struct solver *solver,
                  struct ridge_solution *solution);
