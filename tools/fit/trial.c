#include "tools/fit/trial.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/aligner.h"
#include "tools/fit/score.h"

/* Lags times targets times features: with the solver's copies, about 1 GB. */
#define MAX_LAGGED_WEIGHTS 10000000

enum stage {
    STAGE_WASHOUT,
    STAGE_TRAINING,
    STAGE_VALIDATION,
    STAGE_TEST,
};

struct pass {
    struct trial *trial;
    const struct plan *plan;
    bool simulated;
    size_t targets;
    struct aligner *aligner;
    float *lagged;  /* [1 + MAX_STRETCH][lags][targets]: the last frame's row, then the new ones */
    uint64_t known; /* frames in a row so far with a target */

    enum stage stage;
    size_t fold;
    uint64_t boundary; /* the frame where the stage or the fold ends */
    struct lag_fit *fit;
    const struct ridge_solution *solution;
    struct score *score;
};

static double held_out_nmse(const struct pass *pass, size_t lag)
{
    double sum = 0, count = 0;
    for (size_t t = 0; t < pass->targets; t++) {
        const double nmse = pass->solution->held_out_nmse[lag * pass->targets + t];
        sum += isnan(nmse) ? 0 : nmse;
        count += !isnan(nmse);
    }
    return sum / count;
}

static void choose_lag(struct pass *pass)
{
    struct trial *trial = pass->trial;
    double *nmse = trial->validation_nmse = NEW_ARRAY(double, pass->plan->lags);
    for (size_t lag = 0; lag < pass->plan->lags; lag++) {
        nmse[lag] =
            pass->score
                ? moments_figures(score_moments(pass->score, lag), pass->targets, false).nmse
                : held_out_nmse(pass, lag);
        if (nmse[lag] < nmse[trial->best] || (isnan(nmse[trial->best]) && !isnan(nmse[lag])))
            trial->best = lag;
    }
    g_clear_pointer(&pass->score, score_free);
}

static void keep_weights(struct pass *pass)
{
    struct trial *trial = pass->trial;
    const size_t first = trial->best * pass->targets;
    lag_fit_refine(pass->fit, trial->best);
    struct linear_map *map = linear_map_new(pass->solution->map->features, pass->targets);
    linear_map_copy(map, 0, pass->solution->map, first, pass->targets);
    linear_map_get(map, trial->weights->values);
    linear_map_free(map);
    trial->weights->lag = pass->plan->first_lag + (int64_t)trial->best;
    trial->weights->fixed_point = false;
    trial->ridge = memory_copy(pass->solution->ridge + first, pass->targets, sizeof(double));
    trial->train_frames = lag_fit_frames(pass->fit, trial->best);
}

/* The folds are consecutive fifths, since neighbouring frames are too alike to hold one out. */
static uint64_t fold_end(const struct plan *plan, size_t fold)
{
    return plan->washout + plan->train * (fold + 1) / RIDGE_FOLDS;
}

static void cross_boundary(struct pass *pass)
{
    const struct plan *plan = pass->plan;
    if (pass->stage == STAGE_WASHOUT) {
        pass->stage = STAGE_TRAINING;
        pass->boundary = fold_end(plan, 0);
    } else if (pass->stage == STAGE_TRAINING && pass->fold + 1 < RIDGE_FOLDS) {
        pass->boundary = fold_end(plan, ++pass->fold);
    } else if (pass->stage == STAGE_TRAINING) {
        pass->solution = lag_fit_solve(pass->fit);
        if (plan->validation > 0)
            pass->score = score_new(pass->solution->map, pass->targets, 0, plan->lags);
        pass->stage = STAGE_VALIDATION;
        pass->boundary = plan_test_start(plan);
    } else {
        choose_lag(pass);
        keep_weights(pass);
        pass->score = score_new(pass->solution->map, pass->targets, pass->trial->best, 1);
        pass->stage = STAGE_TEST;
        pass->boundary = UINT64_MAX;
    }
}

static void reach(struct pass *pass, uint64_t frame)
{
    while (frame >= pass->boundary)
        cross_boundary(pass);
}

static void fill_unknown(float *targets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        targets[i] = NAN;
}

/* Like a readout, a lag does not reach back across a gap or an unusable frame. */
static void forget_targets(struct pass *pass)
{
    fill_unknown(pass->lagged, pass->plan->lags * pass->targets);
    pass->known = 0;
}

/* Gives each frame its own targets, followed by those that the frame before it had. It may take
 * fewer frames than the stretch has, so that they are all complete or all not. */
static struct lagged add_lags(struct pass *pass, const struct stretch *stretch)
{
    const size_t lags = pass->plan->lags, targets = pass->targets, columns = lags * targets;
    struct lagged frames = {stretch->count, stretch->features, pass->lagged + columns,
                            stretch->targets && pass->known + 1 >= lags};
    if (stretch->targets && !frames.complete)
        frames.count = min_count(frames.count, lags - 1 - pass->known);
    float *row = pass->lagged;
    for (size_t i = 0; i < frames.count; i++) {
        row += columns;
        if (stretch->targets)
            memcpy(row, stretch->targets + i * targets, targets * sizeof *row);
        else
            fill_unknown(row, targets);
        memcpy(row + targets, row - columns, (columns - targets) * sizeof *row);
    }
    memcpy(pass->lagged, row, columns * sizeof *row);
    pass->known = stretch->targets ? pass->known + frames.count : 0;
    return frames;
}

/* Takes frames that can be treated alike from `row` on, and says how many. */
static size_t take_stretch(struct pass *pass, const struct block *block, size_t row)
{
    const uint64_t frame = block->first + row;
    reach(pass, frame);
    const struct stretch stretch = aligner_look(
        pass->aligner, block, row, min_count(block->count - row, pass->boundary - frame));
    if (block->flags[row] & (FRAME_GAP | FRAME_SLIP | FRAME_UNUSABLE))
        forget_targets(pass);
    const struct lagged frames = add_lags(pass, &stretch);
    if (frames.features && pass->stage == STAGE_TRAINING)
        lag_fit_add(pass->fit, pass->fold, &frames);
    else if (frames.features && pass->score)
        score_add(pass->score, &frames);
    if (block->flags[row] & FRAME_UNUSABLE && pass->stage != STAGE_WASHOUT)
        pass->trial->unusable += frames.count;
    aligner_advance(pass->aligner, frames.count);
    return frames.count;
}

static bool all_finite(const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

/* A measurement may have bad frames, but a simulation that makes one has blown up. */
static bool check_stable(const struct pass *pass, const struct block *block, size_t row,
                         struct error *error)
{
    const size_t inputs = block->shape.inputs;
    if (!pass->simulated || !(block->flags[row] & FRAME_INVALID) ||
        all_finite(block->states + row * block->stride, block->shape.nodes) ||
        !all_finite(block->inputs + row * inputs, inputs))
        return true;
    return error_runtime(error,
                         "the reservoir with source.seed %" PRIu64 " diverged at frame %" PRIu64
                         "; lower its gains",
                         pass->trial->seed, block->first + row);
}

static bool check_result(const struct pass *pass, struct error *error)
{
    const struct trial *trial = pass->trial;
    if (trial->train_frames == 0)
        return error_input(error,
                           "run.train: none of the %" PRIu64 " training frames has both usable "
                           "states and a known target; check the data, or train on more frames",
                           pass->plan->train);
    if (pass->plan->lags > 1 && isnan(trial->validation_nmse[trial->best]))
        return error_input(error,
                           "fit.max_lag: no lag can be chosen, because the target does not vary "
                           "over the usable %s frames; check the data, or set this to 0",
                           pass->plan->validation > 0 ? "validation" : "training");
    for (size_t t = 0; t < pass->targets; t++)
        if (!isfinite(trial->test[t].squared_error))
            return error_runtime(error,
                                 "the outputs for source.seed %" PRIu64 " overflowed in the test; "
                                 "give the readout a larger ridge",
                                 trial->seed);
    return true;
}

static bool take_frames(struct pass *pass, struct feed *feed, struct error *error)
{
    struct trial *trial = pass->trial;
    const struct block *block = NULL;
    enum source_result result = SOURCE_MORE;
    while ((result = feed_read(feed, pass->plan->end, &block, error)) == SOURCE_MORE) {
        const size_t count = min_count(block->count, pass->plan->end - block->first);
        for (size_t row = 0; row < count; row += take_stretch(pass, block, row))
            if (!check_stable(pass, block, row, error))
                return false;
        trial->frames = min_count(block->first + block->count, pass->plan->end);
    }
    if (result == SOURCE_FAILED || !plan_check_length(pass->plan, trial->frames, error))
        return false;
    reach(pass, trial->frames);
    trial->test =
        memory_copy(score_moments(pass->score, trial->best), pass->targets, sizeof *trial->test);
    return check_result(pass, error);
}

static bool run_pass(struct trial *trial, struct feed *feed, bool simulated, struct error *error)
{
    const struct plan *plan = &trial->plan;
    const size_t targets = trial->weights->targets;
    const int64_t lag = plan->first_lag;
    struct pass pass = {
        .trial = trial,
        .plan = plan,
        .simulated = simulated,
        .targets = targets,
        .aligner = aligner_new(trial->weights, MIN(lag, 0), MAX(lag, 0)),
        .lagged = NEW_ARRAY(float, ((1 + MAX_STRETCH) * plan->lags * targets)),
        .boundary = plan->washout,
        .fit = lag_fit_new(plan, feature_count(&trial->weights->layout), targets),
    };
    aligner_set_lag(pass.aligner, lag, false);
    forget_targets(&pass);
    const bool ok = take_frames(&pass, feed, error);
    aligner_free(pass.aligner);
    free(pass.lagged);
    lag_fit_free(pass.fit);
    score_free(pass.score);
    return ok;
}

static bool describe_readout(struct trial *trial, const struct config *config, struct error *error)
{
    if (trial->shape.targets == 0)
        return error_input(error, "source: it has no targets to fit; name a target column, or add "
                                  "a task");
    trial->weights = readout_describe(config_readout(config, 0), &trial->shape, error);
    if (!trial->weights) {
        error_prefix(error, "readouts.%s.", config->readouts.names[0]);
        return false;
    }
    if (ridge_check_size(feature_count(&trial->weights->layout), error))
        return true;
    error_prefix(error, "readouts.%s: ", config->readouts.names[0]);
    return false;
}

static bool check_lags(const struct trial *trial, struct error *error)
{
    const size_t features = feature_count(&trial->weights->layout);
    /* Each column also takes a stretch of outputs and a tally. */
    const size_t most = MAX_LAGGED_WEIGHTS / (max_count(features, 64) * trial->weights->targets);
    return trial->plan.lags <= most ||
           error_input(error,
                       "fit.max_lag: with %zu features and %zu targets it can be at most %zu",
                       features, trial->weights->targets, most - 1);
}

bool trial_run(struct trial *trial, const struct config *config, const struct fit_request *request,
               struct error *error)
{
    *trial = (struct trial){.seed = config->source.seed};
    struct feed *feed = feed_open(config, request->events, request->stop, error);
    if (!feed)
        return false;
    trial->shape = *feed_shape(feed);
    const bool ok = describe_readout(trial, config, error) &&
                    plan_make(&trial->plan, config, feed, request->validation_only, error) &&
                    check_lags(trial, error) &&
                    run_pass(trial, feed, source_is_simulated(&config->source), error);
    trial->redraws = feed_redraws(feed);
    trial->has_delays = feed_network(feed) != NULL;
    if (trial->has_delays)
        trial->delays = network_delays(feed_network(feed));
    feed_close(feed);
    return ok;
}

void trial_release(struct trial *trial)
{
    free(trial->validation_nmse);
    free(trial->weights);
    free(trial->ridge);
    free(trial->test);
}
