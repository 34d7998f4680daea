/* Least squares kept as a factor of its normal equations, and updated a row at a time.
 *
 * A row is [1, features - origin, targets]. The sum of all rows' outer products, with the ridge, is
 * held as L D L', with L unit lower triangular. Only the intercept and the features are pivots, so
 * the targets' rows of L are the weights in orthogonal coordinates, and what is left of a target
 * once a row has been eliminated is its error before the update.
 *
 * The outputs are those of the textbook recursion on P, the inverse of that sum. But D cannot turn
 * negative, the condition number is the root of P's, and a frame costs N^2 multiplications, not
 * 1.5 N^2. */
#pragma once

#include "core/ridge/gram.h"
#include "core/rules/rule.h"
#include "core/simd/isa.h"

/* The most rows that one call takes. */
#define FACTOR_ROWS 64

/* The intercept is pivot 0, so feature i is pivot i + 1. */
struct factor {
    const struct factor_kernels *kernels;
    size_t features, targets;
    size_t panels;  /* vectors that cover the pivots */
    size_t vectors; /* vectors that cover a row */
    double growth;  /* 1 / forgetting */

    /* One allocation, in which all but `tiles` are indexed by pivot. */
    double *tiles;
    double *uncertainty; /* 1 / D; where it is 0, nothing is learned */
    double *ceiling;     /* forgetting does not raise the uncertainty above this */
    double *origin;
    double *sums, *squares; /* of the frames' rows, for the owner to read and clear */
    size_t state_size;

    double *rows, *moves, *column; /* scratch */
};

/* Adds amount * (weight - anchor)^2 to what is minimised. A negative amount takes back part of an
 * earlier one. */
struct penalty {
    size_t feature;
    double amount;
};

struct factor_kernels {
    size_t lanes, band;
    /* Without targets it takes one frame, and learns from its decisions. */
    void (*learn)(struct factor *factor, const struct batch *batch);
    /* In rising order of feature. */
    void (*penalise)(struct factor *factor, const struct penalty *penalties, size_t count,
                     const struct linear_map *anchor);
    void (*get_weights)(struct factor *factor, struct linear_map *weights);
    void (*set_weights)(struct factor *factor, const struct linear_map *weights);
};

SIMD_DECLARE(struct factor_kernels, factor_kernels);

REALTIME void factor_clear(struct factor *factor);

/* L' is stored in square tiles, a vector wide: panel by panel, each from its diagonal onwards.
 * A tile is stored by rows, but one on the diagonal by diagonals, of which the first is unused. */
static inline size_t factor_tiles_before(const struct factor *factor, size_t panel)
{
    return panel * (2 * factor->vectors + 1 - panel) / 2;
}

/* What RLS assumes about its weights besides the frames: the ridge, and how much it may forget.
 *
 * Least squares is the same whatever the features' offsets and gains, but for the ridge. So to
 * standardise is to make each feature's ridge proportional to its variance. That is guessed from
 * the feature's first move, and corrected by penalties as frames come in. */

struct feature_prior {
    double sum, squares; /* about the origin, over all finished rounds */
    double held, wanted; /* ridge, before forgetting; 0 until the feature moves */
};

struct prior {
    bool standardise, intercept;
    bool restarted;            /* the anchor is what suited a channel that has since changed */
    double ridge;              /* or NAN */
    struct linear_map *anchor; /* the weights that the ridge pulls towards */
    struct feature_prior *features;
    uint32_t *still; /* the features that have not moved yet */

    struct prior_progress {
        uint64_t frames;
        uint64_t round_start, next_review;
        size_t cursor; /* the next feature that this round reviews */
        size_t still_count;
        double fade; /* the part of the ridge that is not forgotten yet */
    } progress;
};

void prior_init(struct prior *prior, const struct rule_settings *settings, size_t features,
                size_t targets);
void prior_release(struct prior *prior);
REALTIME void prior_copy(struct prior *prior, const struct prior *from);

/* Starts the factor afresh at the anchor, given the first frame that it will learn from. */
REALTIME void prior_begin(struct prior *prior, struct factor *factor, const float *features);
/* Does what is due before the batch's first frame. Returns how many frames the factor is to learn
 * next, which is at least one. */
REALTIME size_t prior_admit(struct prior *prior, struct factor *factor, const struct batch *batch);
