/* Ridge regression at several lags at once. Each lag's targets are more columns beside one Gram
 * matrix, so that all the lags cost little more than one. */
#pragma once

#include "core/ridge/ridge.h"
#include "tools/fit/plan.h"

/* Frames with the targets of every lag. */
struct lagged {
    size_t count;
    const float *features; /* [count][row_stride(features)] */
    const float *targets;  /* [count][lags][targets]; NAN where unknown */
    bool complete;         /* none is unknown */
};

struct lag_fit;

struct lag_fit *lag_fit_new(const struct plan *plan, size_t features, size_t targets);
void lag_fit_free(struct lag_fit *fit);

void lag_fit_add(struct lag_fit *fit, size_t fold, const struct lagged *frames);
/* The frames that had a target at the lag with this index. */
uint64_t lag_fit_frames(const struct lag_fit *fit, size_t lag);

/* Ends the training. The solution has [lags][targets] columns, and stays the fit's. It is good for
 * comparing lags, but may leave out a few frames that only some of them can use. */
const struct ridge_solution *lag_fit_solve(struct lag_fit *fit);
/* Makes one lag's columns in that solution use every frame that they can. */
void lag_fit_refine(struct lag_fit *fit, size_t lag);
