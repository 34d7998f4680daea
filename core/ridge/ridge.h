/* Ridge regression for the online rule and for `reservoir fit` alike:
 *
 *   minimise  sum over frames of (y - w.x - intercept)^2  +  ridge sum over i of s[i] w[i]^2
 *
 * where s[i] is the variance of feature i when standardising, and otherwise 1. */
#pragma once

#include "core/error.h"
#include "core/ridge/sums.h"

struct ridge_problem {
    const struct ridge_sums *sums; /* flushed, and within their limits; folds may be empty */
    bool standardise;
    double ridge; /* NAN: each target gets the one that predicts held-out folds best */
    /* Optional. Targets t and t + period are rivals (one signal at two lags): the search for the
     * ridge goes on only while it may help the best of them. */
    size_t period;
    /* Optional, and not offline: the penalty draws the weights towards these instead of 0. */
    const struct linear_map *prior;
};

struct ridge_solution {
    struct linear_map *map;
    double *ridge; /* [targets] */
    /* [targets]: the NMSE of each fold's frames under the other folds' weights; NAN if there are
     * not two folds or the target is constant. */
    double *held_out_nmse;
};

struct ridge_solution *ridge_solution_new(size_t features, size_t targets);
void ridge_solution_free(struct ridge_solution *solution);

/* For sums that are not offline. The error starts with no key. */
bool ridge_check_size(size_t features, struct error *error);

/* Constant features get no weight, and collinear ones share theirs. */
void ridge_solve(const struct ridge_problem *problem, struct ridge_solution *solution);
