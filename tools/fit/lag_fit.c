#include "tools/fit/lag_fit.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"

/* Lags are compared on the complete frames alone if those are this many times the rest. */
#define COMPLETE_MAJORITY 10

struct lag_fit {
    struct plan plan;
    size_t features, targets;
    struct gram *folds[RIDGE_FOLDS]; /* of the complete frames */
    struct panel *panel;
    size_t fold; /* that the panel is filling */
    /* Frames with targets at only some lags, as after a start or a gap: [features | targets]. */
    GArray *partial[RIDGE_FOLDS];
    uint64_t complete_count, partial_count;
    uint64_t *partial_frames; /* [lags]: those with a target at that lag */
    bool *refined;            /* [lags] */
    struct ridge_solution *solution;
};

struct lag_fit *lag_fit_new(const struct plan *plan, size_t features, size_t targets)
{
    const size_t columns = plan->lags * targets;
    struct lag_fit *fit = NEW(struct lag_fit);
    *fit = (struct lag_fit){
        .plan = *plan,
        .features = features,
        .targets = targets,
        .partial_frames = NEW_ARRAY(uint64_t, plan->lags),
        .refined = NEW_ARRAY(bool, plan->lags),
        .solution = ridge_solution_new(features, columns),
    };
    for (size_t i = 0; i < RIDGE_FOLDS; i++) {
        fit->folds[i] = gram_new(features, columns, plan->intercept);
        fit->partial[i] =
            g_array_new(false, false, (row_stride(features) + columns) * sizeof(float));
    }
    fit->panel = panel_new(fit->folds[0]);
    return fit;
}

void lag_fit_free(struct lag_fit *fit)
{
    if (!fit)
        return;
    for (size_t i = 0; i < RIDGE_FOLDS; i++) {
        gram_free(fit->folds[i]);
        g_array_unref(fit->partial[i]);
    }
    panel_free(fit->panel);
    ridge_solution_free(fit->solution);
    free(fit->partial_frames);
    free(fit->refined);
    free(fit);
}

static float *partial_row(const struct lag_fit *fit, size_t fold, size_t index)
{
    GArray *rows = fit->partial[fold];
    return (float *)(rows->data + index * g_array_get_element_size(rows));
}

static void keep_partial(struct lag_fit *fit, size_t fold, const float *features,
                         const float *targets)
{
    bool useful = false;
    for (size_t lag = 0; lag < fit->plan.lags; lag++) {
        const bool known = !isnan(targets[lag * fit->targets]);
        fit->partial_frames[lag] += known;
        useful |= known;
    }
    if (!useful)
        return;
    const size_t stride = row_stride(fit->features), index = fit->partial[fold]->len;
    g_array_set_size(fit->partial[fold], index + 1);
    float *row = partial_row(fit, fold, index);
    memcpy(row, features, stride * sizeof *row);
    memcpy(row + stride, targets, fit->plan.lags * fit->targets * sizeof *row);
    fit->partial_count++;
}

void lag_fit_add(struct lag_fit *fit, size_t fold, const struct lagged *frames)
{
    if (!frames->complete) {
        for (size_t i = 0; i < frames->count; i++)
            keep_partial(fit, fold, frames->features + i * row_stride(fit->features),
                         frames->targets + i * fit->plan.lags * fit->targets);
        return;
    }
    if (fold != fit->fold)
        panel_flush(fit->panel, fit->folds[fit->fold]);
    fit->fold = fold;
    panel_add(fit->panel, fit->folds[fold], frames->features, frames->targets, frames->count);
    fit->complete_count += frames->count;
}

uint64_t lag_fit_frames(const struct lag_fit *fit, size_t lag)
{
    return fit->complete_count + fit->partial_frames[lag];
}

static void solve_folds(const struct lag_fit *fit, struct gram *const *folds,
                        struct ridge_solution *solution)
{
    const struct ridge_problem problem = {
        .folds = folds,
        .fold_count = RIDGE_FOLDS,
        .standardise = fit->plan.standardise,
        .ridge = fit->plan.ridge,
        .period = fit->targets,
    };
    ridge_solve(&problem, solution);
}

static struct gram *whole_fold(const struct lag_fit *fit, size_t fold, size_t lag)
{
    const size_t first = lag * fit->targets;
    struct gram *gram = gram_select(fit->folds[fold], first, fit->targets);
    struct panel *panel = panel_new(gram);
    for (size_t i = 0; i < fit->partial[fold]->len; i++) {
        const float *row = partial_row(fit, fold, i);
        const float *targets = row + row_stride(fit->features) + first;
        if (!isnan(*targets))
            panel_add(panel, gram, row, targets, 1);
    }
    panel_flush(panel, gram);
    panel_free(panel);
    return gram;
}

static void solve_alone(struct lag_fit *fit, size_t lag)
{
    struct gram *folds[RIDGE_FOLDS];
    for (size_t i = 0; i < RIDGE_FOLDS; i++)
        folds[i] = whole_fold(fit, i, lag);
    struct ridge_solution *alone = ridge_solution_new(fit->features, fit->targets);
    solve_folds(fit, folds, alone);
    const size_t first = lag * fit->targets, bytes = fit->targets * sizeof(double);
    linear_map_copy(fit->solution->map, first, alone->map, 0, fit->targets);
    memcpy(fit->solution->ridge + first, alone->ridge, bytes);
    memcpy(fit->solution->held_out_nmse + first, alone->held_out_nmse, bytes);
    fit->refined[lag] = true;
    ridge_solution_free(alone);
    for (size_t i = 0; i < RIDGE_FOLDS; i++)
        gram_free(folds[i]);
}

const struct ridge_solution *lag_fit_solve(struct lag_fit *fit)
{
    panel_flush(fit->panel, fit->folds[fit->fold]);
    if (fit->complete_count >= COMPLETE_MAJORITY * fit->partial_count)
        solve_folds(fit, fit->folds, fit->solution);
    else
        for (size_t lag = 0; lag < fit->plan.lags; lag++)
            solve_alone(fit, lag);
    return fit->solution;
}

void lag_fit_refine(struct lag_fit *fit, size_t lag)
{
    if (fit->partial_frames[lag] > 0 && !fit->refined[lag])
        solve_alone(fit, lag);
}
