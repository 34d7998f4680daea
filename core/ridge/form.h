/* The two ways to pose ridge regression as equations, which have the same answer: with an unknown
 * for each feature (by_features.c), or for each frame (by_frames.c). ridge.c solves either. */
#pragma once

#include "core/ridge/ridge.h"

/* In place of a fold: none is held out. */
#define ALL_FRAMES RIDGE_FOLDS
/* Rounding in the sums hides anything below this share of a diagonal element. */
#define LEAST_PENALTY 1e-14

/* It is made with NEW_OWNER(). Unknowns are [system.size][system.sides]. */
struct form {
    /* Fills `system` from the frames outside `fold`, and says what `ridge` adds to its diagonal. */
    void (*pose)(struct form *form, size_t fold, double ridge, double *penalty);
    /* For each target, the mean squared error of the fold that was last posed. */
    void (*score)(struct form *form, size_t fold, const double *unknowns, double *errors);
    /* Of all the frames. */
    void (*weigh)(struct form *form, const double *unknowns, struct linear_map *map);
    void (*free)(struct form *form);

    struct augmented system;
    uint64_t counts[RIDGE_FOLDS + 1]; /* frames in each fold, and in all */
    const double *squares;            /* [targets]: about their means, over all frames */
    double typical;                   /* the same for the mean feature, before any standardising */
    const double *prior;              /* optional: the unknowns that the penalty draws towards */
};

struct form *form_by_features(const struct ridge_problem *problem);
struct form *form_by_frames(const struct ridge_problem *problem);
