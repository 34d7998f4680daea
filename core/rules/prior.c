#include "core/rules/factor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/rules/internal.h"

/* The automatic ridge is firm while there are few frames for each weight, which is what short
 * measured records need, and then falls until it leaves alone the faintest useful directions. */
#define FIRM_RIDGE 0.1
#define RESTARTED_RIDGE 1e-4
#define FINAL_RIDGE 1e-6
#define FIRM_FRAMES_A_FEATURE 8
#define MOST_FIRM_FRAMES_BEYOND_FEATURES 700
#define RIDGE_FALL_EXPONENT 8

#define RAW_INTERCEPT_UNCERTAINTY 1e6
#define FREE_INTERCEPT_UNCERTAINTY 1e12

/* In these first frames, no feature may be much larger than its ridge was made for. */
#define WATCHED_FRAMES 16
#define WATCHED_SURPRISE 10

/* A penalty costs as much as a frame, so a ridge is corrected only when it is this far off. */
#define GIVEN_RIDGE_SLACK 1.1
#define AUTOMATIC_RIDGE_SLACK 3.0
/* Taking back nearly all of a ridge, or part of a vanishing one, would drown in rounding. */
#define LEAST_KEPT 1e-3
#define LEAST_CORRECTED_RIDGE 1e-12

/* Forgetting stops at these parts of a feature's variance and mean square. The first is well below
 * what sets a ring's node apart from the others; the second is just above float32's rounding. */
#define FLOOR_OF_VARIANCE 1e-10
#define FLOOR_OF_SQUARE 1e-14
/* Until those are known, it stops at this part of the ridge. */
#define FLOOR_OF_RIDGE 1e-12

#define LONGEST_PAUSE 1024

void prior_init(struct prior *prior, const struct rule_settings *settings, size_t features,
                size_t targets)
{
    *prior = (struct prior){
        .standardise = settings->standardise,
        .intercept = settings->intercept,
        .ridge = settings->ridge,
        .features = NEW_ARRAY(struct feature_prior, features),
        .still = NEW_ARRAY(uint32_t, features),
    };
    prior->anchor = linear_map_new(features, targets);
}

void prior_release(struct prior *prior)
{
    linear_map_free(prior->anchor);
    free(prior->features);
    free(prior->still);
}

void prior_copy(struct prior *prior, const struct prior *from)
{
    map_assign(prior->anchor, from->anchor);
    memcpy(prior->features, from->features, from->anchor->features * sizeof *from->features);
    memcpy(prior->still, from->still, from->progress.still_count * sizeof *from->still);
    prior->restarted = from->restarted;
    prior->progress = from->progress;
}

static double current_ridge(const struct prior *prior)
{
    if (!isnan(prior->ridge))
        return prior->ridge;
    if (!prior->standardise)
        return FINAL_RIDGE;
    const size_t features = prior->anchor->features;
    const double firm_frames = (double)min_count(FIRM_FRAMES_A_FEATURE * features,
                                                 features + MOST_FIRM_FRAMES_BEYOND_FEATURES);
    const double lateness = fmax(1, (double)prior->progress.frames / firm_frames);
    const double first = prior->restarted ? RESTARTED_RIDGE : FIRM_RIDGE;
    return fmax(FINAL_RIDGE, first * pow(lateness, -RIDGE_FALL_EXPONENT));
}

/* Only for a feature that has been 0 in every row, which nothing else depends on yet. */
static void set_first_ridge(struct prior *prior, struct factor *factor, size_t i, double ridge)
{
    prior->features[i].held = prior->features[i].wanted = ridge;
    factor->uncertainty[i + 1] = 1 / ridge;
    factor->ceiling[i + 1] = 1 / (FLOOR_OF_RIDGE * ridge);
}

void prior_begin(struct prior *prior, struct factor *factor, const float *features)
{
    prior->progress = (struct prior_progress){.next_review = WATCHED_FRAMES, .fade = 1};
    factor_clear(factor);
    if (prior->intercept)
        factor->uncertainty[0] = factor->ceiling[0] =
            prior->standardise ? FREE_INTERCEPT_UNCERTAINTY : RAW_INTERCEPT_UNCERTAINTY;
    factor->ceiling[0] *= 2; /* the first frame's forgetting comes before its update */
    for (size_t i = 0; i < factor->features; i++) {
        prior->features[i] = (struct feature_prior){0};
        if (prior->standardise) {
            factor->origin[i + 1] = prior->intercept ? features[i] : 0;
            prior->still[prior->progress.still_count++] = (uint32_t)i;
        } else {
            set_first_ridge(prior, factor, i, current_ridge(prior));
        }
    }
    factor->kernels->set_weights(factor, prior->anchor);
}

static void wake_features(struct prior *prior, struct factor *factor, const float *features)
{
    size_t kept = 0;
    for (size_t k = 0; k < prior->progress.still_count; k++) {
        const uint32_t i = prior->still[k];
        const double move = features[i] - factor->origin[i + 1];
        if (move == 0)
            prior->still[kept++] = i;
        else
            set_first_ridge(prior, factor, i, current_ridge(prior) * move * move);
    }
    prior->progress.still_count = kept;
}

static size_t frames_before_waking(const struct prior *prior, const struct factor *factor,
                                   const float *features, size_t count)
{
    for (size_t k = 0; k < prior->progress.still_count; k++) {
        const uint32_t i = prior->still[k];
        for (size_t row = 1; row < count; row++)
            if (features[row * row_stride(factor->features) + i] != factor->origin[i + 1])
                count = row;
    }
    return count;
}

/* Brings up to FACTOR_ROWS features, from `first` on, to the ridge that they want. */
static void correct_ridges(struct prior *prior, struct factor *factor, size_t first)
{
    const double slack = isnan(prior->ridge) ? AUTOMATIC_RIDGE_SLACK : GIVEN_RIDGE_SLACK;
    if (current_ridge(prior) * prior->progress.fade < LEAST_CORRECTED_RIDGE)
        return;
    struct penalty penalties[FACTOR_ROWS];
    size_t count = 0;
    for (size_t i = first; i < min_count(first + FACTOR_ROWS, factor->features); i++) {
        struct feature_prior *feature = &prior->features[i];
        if (feature->wanted <= slack * feature->held && feature->held <= slack * feature->wanted)
            continue;
        const double ridge = fmax(feature->wanted, LEAST_KEPT * feature->held);
        penalties[count++] = (struct penalty){i, (ridge - feature->held) * prior->progress.fade};
        feature->held = ridge;
    }
    if (count)
        factor->kernels->penalise(factor, penalties, count, prior->anchor);
}

/* A first move that happened to be tiny would otherwise earn a huge weight. */
static void watch_frame(struct prior *prior, struct factor *factor, const float *features)
{
    const double ridge = current_ridge(prior);
    for (size_t i = 0; i < factor->features; i++) {
        const double move = features[i] - factor->origin[i + 1];
        if (ridge * move * move > WATCHED_SURPRISE * prior->features[i].held)
            prior->features[i].wanted = ridge * move * move;
    }
    for (size_t first = 0; first < factor->features; first += FACTOR_ROWS)
        correct_ridges(prior, factor, first);
}

static double variance_of(const struct prior *prior, double sum, double squares, double share)
{
    const double mean = prior->intercept ? sum * share : 0;
    return squares * share - mean * mean;
}

/* A feature that has stopped moving keeps the floor that it had. */
static void set_floors(const struct prior *prior, struct factor *factor)
{
    const double share = 1 / (double)(prior->progress.frames - prior->progress.round_start);
    const double forgotten = 1 - 1 / factor->growth;
    for (size_t pivot = 1; pivot <= factor->features; pivot++) {
        const double variance =
            variance_of(prior, factor->sums[pivot], factor->squares[pivot], share);
        const double rounding = FLOOR_OF_SQUARE * factor->squares[pivot] * share;
        if (variance > 100 * rounding)
            factor->ceiling[pivot] = forgotten / (FLOOR_OF_VARIANCE * variance + rounding);
        else if (rounding > 0)
            factor->ceiling[pivot] = fmin(factor->ceiling[pivot], forgotten / rounding);
    }
}

static void start_round(struct prior *prior, struct factor *factor)
{
    const double ridge = current_ridge(prior), share = 1 / (double)prior->progress.frames;
    if (factor->growth > 1)
        set_floors(prior, factor);
    for (size_t i = 0; i < factor->features; i++) {
        struct feature_prior *feature = &prior->features[i];
        feature->sum += factor->sums[i + 1];
        feature->squares += factor->squares[i + 1];
        factor->sums[i + 1] = factor->squares[i + 1] = 0;
        if (prior->standardise && feature->squares > 0)
            feature->wanted = ridge * variance_of(prior, feature->sum, feature->squares, share);
    }
    prior->progress.round_start = prior->progress.frames;
}

/* A round is spread over reviews, so that there is never more than a penalty for each frame. */
static void review(struct prior *prior, struct factor *factor)
{
    struct prior_progress *progress = &prior->progress;
    if (progress->cursor == 0)
        start_round(prior, factor);
    correct_ridges(prior, factor, progress->cursor);
    progress->cursor += FACTOR_ROWS;
    progress->next_review += FACTOR_ROWS;
    if (progress->cursor < factor->features)
        return;
    progress->cursor = 0;
    progress->next_review += min_count(progress->frames / 16, LONGEST_PAUSE);
}

static void count_frames(struct prior_progress *progress, double growth, size_t count)
{
    progress->frames += count;
    for (; count && growth > 1 && progress->fade > 0; count--)
        progress->fade = progress->fade > 1e-100 ? progress->fade / growth : 0;
}

size_t prior_admit(struct prior *prior, struct factor *factor, const struct batch *batch)
{
    struct prior_progress *progress = &prior->progress;
    if (progress->frames == progress->next_review)
        review(prior, factor);
    size_t count = min_count(batch->count, progress->next_review - progress->frames);
    count = batch->targets ? min_count(count, FACTOR_ROWS) : 1;

    wake_features(prior, factor, batch->features);
    if (prior->standardise && progress->frames < WATCHED_FRAMES) {
        watch_frame(prior, factor, batch->features);
        count = 1;
    }
    count = frames_before_waking(prior, factor, batch->features, count);
    count_frames(progress, factor->growth, count);
    return count;
}
