#include "core/readout/lag_search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define MAX_SEARCH_FEATURES 2048
#define MIN_FRAMES 2000
#define MAX_FRAMES 8000
#define FRAMES_PER_FEATURE 8

static bool check_size(size_t features, size_t targets, size_t max_lag, struct error *error)
{
    if (features > MAX_SEARCH_FEATURES)
        return error_input(error,
                           "lag: auto works on up to %d features, and there are %zu; give the lag",
                           MAX_SEARCH_FEATURES, features);
    if (targets * (max_lag + 1) > MAX_TARGETS)
        return error_input(error,
                           "lag: auto can try %d pairs of lag and target, not %zu lags for %zu "
                           "targets; lower max_lag, or give the lag",
                           MAX_TARGETS, max_lag + 1, targets);
    return true;
}

struct lag_search *lag_search_new(size_t features, size_t targets, size_t max_lag,
                                  struct error *error)
{
    if (!check_size(features, targets, max_lag, error))
        return NULL;
    const size_t columns = targets * (max_lag + 1);
    const struct rule_settings settings = rule_defaults(RULE_RLS);
    struct rule *scout = rule_new(&settings, features, columns, &(struct host){0}, error);
    if (!scout)
        return NULL;
    struct lag_search *search = NEW(struct lag_search);
    search->capacity = min_count(max_count(FRAMES_PER_FEATURE * features, MIN_FRAMES), MAX_FRAMES);
    search->stride = row_stride(features);
    search->targets = targets;
    search->lags = max_lag + 1;
    search->features = NEW_ARRAY(float, (search->capacity * search->stride));
    search->candidates = NEW_ARRAY(float, (search->capacity * columns));
    search->scout = scout;
    tally_init(&search->tally, columns);
    search->outputs = NEW_ARRAY(float, (TALLY_GROUP * columns));
    search->chosen = NEW_ARRAY(float, (TALLY_GROUP * targets));
    return search;
}

void lag_search_free(struct lag_search *search)
{
    if (!search)
        return;
    search->scout->ops->free(search->scout);
    tally_release(&search->tally);
    free(search->features);
    free(search->candidates);
    free(search->outputs);
    free(search->chosen);
    free(search);
}

/* Candidates lie in the order of time, so the largest lag comes first. */
static size_t column_of(const struct lag_search *search, size_t lag)
{
    return (search->lags - 1 - lag) * search->targets;
}

static float *candidates_of(const struct lag_search *search, size_t row)
{
    return search->candidates + row * search->lags * search->targets;
}

static struct batch kept_frames(const struct lag_search *search, size_t row, size_t end)
{
    return (struct batch){row, min_count(end - row, TALLY_GROUP),
                          search->features + row * search->stride, candidates_of(search, row),
                          search->outputs};
}

static size_t fitted_share(size_t frames)
{
    return frames - frames / 4;
}

static void unfit(struct lag_search *search)
{
    search->scout->ops->reset(search->scout);
    search->fitted = 0;
}

static void fit_up_to(struct lag_search *search, size_t end)
{
    struct rule *scout = search->scout;
    while (search->fitted < end) {
        const struct batch batch = kept_frames(search, search->fitted, end);
        scout->ops->learn(scout, &batch);
        search->fitted += batch.count;
    }
}

/* Fitting as the frames come spares a live source one long stall at the end. */
void lag_search_keep(struct lag_search *search, const struct stretch *stretch)
{
    if (search->fitted > search->count)
        unfit(search); /* it has learned from frames that were taken back */
    memcpy(search->features + search->count * search->stride, stretch->features,
           stretch->count * search->stride * sizeof(float));
    for (size_t i = 0; i < stretch->count; i++)
        memcpy(candidates_of(search, search->count++), stretch->targets + i * search->targets,
               search->lags * search->targets * sizeof(float));
    fit_up_to(search, fitted_share(search->count));
}

static void validate(struct lag_search *search)
{
    struct rule *scout = search->scout;
    const size_t split = fitted_share(search->count);
    if (search->fitted > split)
        unfit(search);
    fit_up_to(search, split);
    tally_restart(&search->tally, NULL);
    for (size_t row = split; row < search->count; row += TALLY_GROUP) {
        const struct batch batch = kept_frames(search, row, search->count);
        scout->ops->predict(scout, &batch);
        tally_add(&search->tally, batch.outputs, batch.targets, batch.count);
        tally_settle(&search->tally);
    }
}

int64_t lag_search_choose(struct lag_search *search)
{
    validate(search);
    size_t best = 0;
    double lowest = INFINITY;
    for (size_t lag = 0; lag < search->lags; lag++) {
        const struct moments *moments = search->tally.total + column_of(search, lag);
        const double nmse = moments_figures(moments, search->targets, false).nmse;
        if (nmse < lowest) {
            lowest = nmse;
            best = lag;
        }
    }
    return (int64_t)best;
}

struct batch lag_search_replay(struct lag_search *search, size_t row, size_t limit, int64_t lag)
{
    struct batch batch = kept_frames(search, row, min_count(search->count, row + limit));
    for (size_t i = 0; i < batch.count; i++)
        memcpy(search->chosen + i * search->targets,
               candidates_of(search, row + i) + column_of(search, lag),
               search->targets * sizeof(float));
    batch.targets = search->chosen;
    return batch;
}
