#include "core/readout/lag_search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/score.h"

#define MIN_FRAMES 2000
#define MAX_FRAMES 8000
#define FRAMES_PER_FEATURE 8
#define MAX_KEPT_BYTES (512 << 20)
/* Lags times targets times features: with the solver's copies, about 1 GB. Below so many features,
 * the kept targets take more. */
#define MAX_LAGGED_WEIGHTS 10000000
#define FEWEST_FEATURES_COUNTED 500
/* To rank the lags, a ridge near the best will do, which spares a costly choice: this much for each
 * frame, with ample frames a feature and without. For few features the choice is cheap. */
#define AMPLE_FRAMES 4
#define AMPLE_RIDGE 1e-8
#define SCANT_RIDGE 1e-3
#define FEW_FEATURES 200
/* If this share of the frames has a target at every lag, the lags are compared on those alone. */
#define COMPLETE_SHARE 0.9
/* Otherwise all are estimated at once, and so many of the best are fitted on their own frames. */
#define FINALISTS 3
/* An NMSE is uncertain by about 1 / sqrt(frames), so a lag with few frames must win by more. */
#define DEVIATIONS 3

static const float *features_at(const struct lag_search *search, size_t row)
{
    return search->rows + row * row_stride(search->features);
}

static float *targets_at(const struct lag_search *search, size_t row, size_t lag)
{
    return search->candidates + (row * search->lags + lag) * search->targets;
}

/* How many of `lags` lags from `first` on have a target. */
static size_t count_known(const struct lag_search *search, size_t row, size_t first, size_t lags)
{
    size_t known = 0;
    for (size_t lag = first; lag < first + lags; lag++)
        known += !isnan(*targets_at(search, row, lag));
    return known;
}

static size_t count_complete(const struct lag_search *search, size_t first, size_t lags,
                             bool repeats)
{
    size_t frames = 0;
    for (size_t row = 0; row < search->job_trained; row++)
        frames += count_known(search, row, first, lags) == lags &&
                  (repeats || !search->kept[row].repeated);
    return frames;
}

/* Consecutive fifths, since neighbouring frames are too alike to hold one out. */
static size_t fold_of(const struct lag_search *search, size_t row)
{
    const size_t given = search->kept[row].fold;
    return given ? given - 1 : (RIDGE_FOLDS * (row + 1) - 1) / search->job_trained;
}

/* `filled` is NULL, or stands in for all of search->candidates. */
static struct ridge_solution *regress(const struct lag_search *search, size_t first, size_t lags,
                                      const float *filled)
{
    const size_t columns = lags * search->targets;
    struct ridge_sums *sums =
        sums_new(&(struct sums_shape){search->features, columns, search->regression.intercept,
                                      RIDGE_FOLDS, true, search->regression.jobs});
    for (size_t row = 0; row < search->job_trained; row++)
        if (filled || count_known(search, row, first, lags) == lags)
            sums_add(sums, fold_of(search, row), features_at(search, row),
                     filled ? filled + row * columns : targets_at(search, row, first), 1);
    sums_flush(sums);
    struct ridge_solution *solution = ridge_solution_new(search->features, columns);
    struct ridge_problem problem = {sums, search->regression.standardise, search->regression.ridge,
                                    .period = search->targets};
    if (!search->validates && isnan(problem.ridge) && search->features > FEW_FEATURES) {
        const bool ample = search->job_trained >= AMPLE_FRAMES * search->features;
        problem.standardise = true;
        problem.ridge = (ample ? AMPLE_RIDGE : SCANT_RIDGE) * (double)search->job_trained;
    }
    ridge_solve(&problem, solution);
    sums_free(sums);
    return solution;
}

/* Replaces the solution's cross-validated errors by those on the validation frames. */
static void validate(const struct lag_search *search, size_t first, struct ridge_solution *solution)
{
    const size_t columns = solution->map->targets;
    float *outputs = NEW_ARRAY(float, (MAX_STRETCH * columns));
    struct moments *moments = NEW_ARRAY(struct moments, columns);
    for (size_t row = search->job_trained; row < search->job_count; row += MAX_STRETCH) {
        const size_t count = min_count(MAX_STRETCH, search->job_count - row);
        linear_map_apply(solution->map, features_at(search, row), count, outputs);
        for (size_t i = 0; i < count; i++)
            moments_add_known(moments, outputs + i * columns, targets_at(search, row + i, first),
                              columns);
    }
    for (size_t column = 0; column < columns; column++)
        solution->held_out_nmse[column] = moments_nmse(moments + column, 1);
    free(outputs);
    free(moments);
}

static void adopt(struct lag_search *search, const struct ridge_solution *solution, size_t column)
{
    struct linear_map *map = linear_map_new(search->features, search->targets);
    linear_map_copy(map, 0, solution->map, column, search->targets);
    linear_map_get(map, search->weights);
    linear_map_free(map);
    memcpy(search->ridge, solution->ridge + column, search->targets * sizeof(double));
}

/* Lower is better, and never NAN. */
static double merit(const struct lag_search *search, size_t lag)
{
    const double frames = (double)count_complete(search, lag, 1, true);
    return isnan(search->nmse[lag]) ? INFINITY : search->nmse[lag] + DEVIATIONS / sqrt(frames);
}

static void note_errors(struct lag_search *search, size_t first, struct ridge_solution *solution)
{
    if (search->validates)
        validate(search, first, solution);
    for (size_t i = 0; i < solution->map->targets / search->targets; i++)
        search->nmse[first + i] =
            mean_of_defined(solution->held_out_nmse + i * search->targets, search->targets);
}

/* Fits some lags together, on the frames that all of them can use, and adopts the best of them. */
static void try_lags(struct lag_search *search, size_t first, size_t lags)
{
    struct ridge_solution *solution = regress(search, first, lags, NULL);
    note_errors(search, first, solution);
    search->best = first;
    for (size_t lag = first; lag < first + lags; lag++)
        if (!isnan(search->nmse[lag]) && !(search->nmse[search->best] <= search->nmse[lag]))
            search->best = lag;
    adopt(search, solution, (search->best - first) * search->targets);
    search->best_frames = count_complete(search, first, lags, false);
    ridge_solution_free(solution);
}

/* A missing target becomes the mean, and the others lie further from it to make up for that. The
 * weights are then unbiased, and explain `share` of what they would. */
static void estimate_all(struct lag_search *search)
{
    const size_t columns = search->lags * search->targets, rows = search->job_trained;
    float *filled = NEW_ARRAY(float, (rows * columns));
    double *shares = NEW_ARRAY(double, columns);
    for (size_t column = 0; column < columns; column++) {
        const float *values = search->candidates + column;
        double sum = 0, known = 0;
        for (size_t row = 0; row < rows; row++) {
            sum += isnan(values[row * columns]) ? 0 : values[row * columns];
            known += !isnan(values[row * columns]);
        }
        const double mean = known > 0 ? sum / known : 0,
                     share = shares[column] = known / (double)rows;
        for (size_t row = 0; row < rows; row++)
            filled[row * columns + column] =
                (float)(isnan(values[row * columns])
                            ? mean
                            : mean + (values[row * columns] - mean) / share);
    }
    struct ridge_solution *solution = regress(search, 0, search->lags, filled);
    for (size_t column = 0; column < columns; column++) {
        const double nmse = 1 - (1 - solution->held_out_nmse[column]) / shares[column];
        solution->held_out_nmse[column] = nmse < 0 ? 0 : nmse;
    }
    note_errors(search, 0, solution);
    ridge_solution_free(solution);
    free(filled);
    free(shares);
}

static void try_finalists(struct lag_search *search)
{
    double *merits = NEW_ARRAY(double, search->lags), lowest = INFINITY;
    for (size_t lag = 0; lag < search->lags; lag++)
        merits[lag] = merit(search, lag);
    size_t winner = 0;
    for (size_t round = 0; round < min_count(FINALISTS, search->lags); round++) {
        size_t next = 0;
        for (size_t lag = 0; lag < search->lags; lag++)
            next = merits[lag] < merits[next] ? lag : next;
        merits[next] = INFINITY;
        try_lags(search, next, 1);
        if (merit(search, next) < lowest) {
            lowest = merit(search, next);
            winner = next;
        }
    }
    free(merits);
    if (search->validates && search->best != winner)
        try_lags(search, winner, 1);
    search->best = winner;
}

static void choose(struct slow_job *job)
{
    struct lag_search *search = CONTAINER_OF(job, struct lag_search, job);
    const size_t complete = count_complete(search, 0, search->lags, true);
    if ((double)complete < COMPLETE_SHARE * (double)search->job_trained) {
        estimate_all(search);
        try_finalists(search);
        return;
    }
    try_lags(search, 0, search->lags);
    if (search->validates && complete < count_complete(search, search->best, 1, true))
        try_lags(search, search->best, 1);
}

static bool check_size(size_t features, size_t targets, size_t lags, struct error *error)
{
    const size_t most =
        MAX_LAGGED_WEIGHTS / (max_count(features, FEWEST_FEATURES_COUNTED) * targets);
    return lags <= most ||
           error_input(error,
                       "lag: with %zu features and %zu targets a search can try %zu lags, not %zu; "
                       "lower max_lag, or give the lag",
                       features, targets, most, lags);
}

struct lag_search *lag_search_new(const struct rule_settings *rule, size_t features, size_t targets,
                                  size_t lags, uint64_t validated, struct error *error)
{
    if (!check_size(features, targets, lags, error))
        return NULL;
    const size_t stride = row_stride(features), columns = lags * targets;
    const size_t room =
        min_count(MAX_KEPT_BYTES / sizeof(float) / (stride + columns), ridge_most_frames(features));
    const bool validates = validated && validated <= room;
    const size_t wanted =
        min_count(max_count(FRAMES_PER_FEATURE * features, MIN_FRAMES), MAX_FRAMES);
    const size_t capacity = validates                       ? validated
                            : features > RIDGE_MAX_FEATURES ? min_count(wanted, room)
                                                            : wanted;
    struct lag_search *search = NEW(struct lag_search);
    *search = (struct lag_search){
        features,
        targets,
        lags,
        rule->kind == RULE_RIDGE ? *rule : rule_defaults(RULE_RIDGE),
        validates,
        capacity,
        .copies = validates ? NULL : NEW_ARRAY(float, (capacity * stride)),
        .candidates = NEW_ARRAY(float, (capacity * columns)),
        .kept = NEW_ARRAY(struct kept_frame, capacity),
        .chosen = NEW_ARRAY(float, (2 * MAX_STRETCH * targets)),
        .job.run = choose,
        .nmse = NEW_ARRAY(double, lags),
        .ridge = NEW_ARRAY(double, targets),
        .weights = NEW_ARRAY(double, (targets * (features + 1))),
    };
    return search;
}

void lag_search_free(struct lag_search *search)
{
    if (!search)
        return;
    free(search->copies);
    free(search->candidates);
    free(search->kept);
    free(search->chosen);
    free(search->nmse);
    free(search->ridge);
    free(search->weights);
    free(search);
}

/* Only an offline run validates, so only there is this room set aside late. */
static void keep_row(struct lag_search *search, const float *features, bool lasting)
{
    const size_t stride = row_stride(search->features), before = search->count++ * stride;
    if (!search->copies && lasting && (!before || features == search->rows + before)) {
        search->rows = features - before;
        return;
    }
    if (!search->copies) {
        search->copies = NEW_ARRAY(float, (search->capacity * stride));
        if (before)
            memcpy(search->copies, search->rows, before * sizeof(float));
    }
    search->rows = search->copies;
    memcpy(search->copies + before, features, stride * sizeof(float));
}

void lag_search_keep(struct lag_search *search, const struct aligner *aligner,
                     const float *features, bool lasting, size_t count,
                     const struct verdict *verdict)
{
    const size_t stride = row_stride(search->features);
    search->trained = min_count(search->trained, search->count);
    for (size_t i = 0; i < count; i++) {
        aligner_candidates(aligner, i, search->lags, targets_at(search, search->count, 0));
        search->kept[search->count] =
            (struct kept_frame){verdict->fold, verdict->account == ACCOUNT_REPEATED};
        if (count_known(search, search->count, 0, search->lags))
            keep_row(search, features + i * stride, lasting);
    }
    if (verdict->activity == ACTIVITY_LEARN)
        search->trained = search->count;
}

void lag_search_start(struct lag_search *search, const struct slow_worker *worker)
{
    search->job_count = search->count;
    search->job_trained = min_count(search->trained, search->count);
    search->pending = true;
    slow_job_start(worker, &search->job);
}

struct batch lag_search_replay(struct lag_search *search, size_t *row, size_t limit)
{
    while (*row < search->count && !count_known(search, *row, search->best, 1))
        ++*row;
    struct batch batch = {0, 0, features_at(search, *row), search->chosen,
                          search->chosen + MAX_STRETCH * search->targets};
    for (size_t at = *row;
         batch.count < limit && at < search->count && count_known(search, at, search->best, 1) &&
         memcmp(search->kept + at, search->kept + *row, sizeof *search->kept) == 0;
         at++)
        memcpy(search->chosen + batch.count++ * search->targets,
               targets_at(search, at, search->best), search->targets * sizeof(float));
    return batch;
}
