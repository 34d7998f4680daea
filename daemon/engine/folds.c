#include "daemon/engine/folds.h"

#include "core/memory.h"
#include "daemon/engine/drift.h"
#include "daemon/engine/summary.h"
#include "proto/json.h"
#include "proto/readout_json.h"

void predictions_init(struct predictions *predictions, const struct readout *readout)
{
    const bool pooled = readout_description(readout)->layout.parts;
    *predictions =
        (struct predictions){readout_columns(readout), g_array_new(false, false, sizeof(float)),
                             pooled ? g_array_new(false, false, sizeof(double)) : NULL};
}

void predictions_release(struct predictions *predictions)
{
    g_clear_pointer(&predictions->values, g_array_unref);
    g_clear_pointer(&predictions->trials, g_array_unref);
}

static float *prediction_at(struct predictions *predictions, size_t row)
{
    const float none = NAN;
    while (predictions->values->len < (row + 1) * predictions->columns)
        g_array_append_val(predictions->values, none);
    return &g_array_index(predictions->values, float, row * predictions->columns);
}

static int compare_frames(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void predictions_add(struct predictions *predictions, const struct readout_result *result,
                     uint64_t first, size_t count, uint64_t shift)
{
    if (!predictions)
        return;
    const size_t columns = result->columns, size = columns * sizeof(float);
    GArray *trials = predictions->trials;
    for (size_t i = 0; trials && i < result->decision_count; i++) {
        const double frame = result->decisions[i].first_frame - (double)shift;
        unsigned row;
        if (!shift)
            g_array_append_val(trials, frame);
        if (g_array_binary_search(trials, &frame, compare_frames, &row))
            memcpy(prediction_at(predictions, row), result->verdicts + i * columns, size);
    }
    const uint64_t late = result->lag > 0 ? (uint64_t)result->lag : 0;
    for (size_t i = 0; !trials && i < count; i++) {
        prediction_at(predictions, first + i);
        if (result->held_out[i] && first + i >= late)
            memcpy(prediction_at(predictions, first + i - late), result->outputs + i * columns,
                   size);
    }
}

/* A trial, or without any a frame. */
struct example {
    uint64_t mark; /* of its states, if copies of it are sought, or 0; first, as it is the key */
    uint64_t first;
    size_t stratum; /* its class; without one, the number of classes */
    size_t fold;
};

struct folding {
    const struct experiment *experiment;
    const struct kept *kept;
    GArray *examples;
    const struct texts *groups; /* if they are the folds */
    size_t count;
    uint64_t from, end; /* frames; those before `from` are the washout of every fold */
};

static struct example *example_at(const struct folding *folding, size_t index)
{
    return &g_array_index(folding->examples, struct example, index);
}

/* A readout knows a trial again by itself. A row that needs its neighbours cannot leave them. */
static bool seeks_copies(const struct folding *folding)
{
    const struct frame_shape *shape = &folding->experiment->shape;
    const struct weights *weights = folding->experiment->lanes[0]->weights;
    return shape->recurrence == RECURS_PERHAPS && !shape->trials && !folding->groups &&
           weights->layout.history == 1 && weights->lag == 0;
}

static void list_examples(struct folding *folding)
{
    const struct frame_shape *shape = &folding->experiment->shape;
    const bool marked = seeks_copies(folding);
    for (const GList *at = folding->kept->blocks.head; at; at = at->next) {
        const struct block *block = kept_block(folding->kept, at);
        for (size_t row = 0; row < block->count; row++) {
            const struct example next = {marked ? frame_mark(block, row) : 0, block->first + row,
                                         shape->classes ? shape->targets : 0,
                                         folding->groups ? block->groups[row] : 0};
            if (shape->trials ? block->flags[row] & FRAME_TRIAL : next.first >= folding->from)
                g_array_append_val(folding->examples, next);
            if (shape->classes && block->flags[row] & FRAME_TARGET_KNOWN && folding->examples->len)
                example_at(folding, folding->examples->len - 1)->stratum =
                    class_of(block->targets + row * shape->targets, shape->targets);
        }
        folding->end = block->first + block->count;
    }
}

/* Each class is cut into equal runs, so every fold has its share of it, and neighbours in time,
 * which are alike, stay together. A copy of an earlier row goes where that went. */
static void deal_examples(struct folding *folding)
{
    size_t sizes[MAX_CLASSES + 1] = {0}, dealt[MAX_CLASSES + 1] = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree struct example **originals = NEW_ARRAY(struct example *, folding->examples->len);
    for (size_t i = 0; i < folding->examples->len; i++) {
        struct example *example = example_at(folding, i);
        originals[i] = g_hash_table_lookup(seen, &example->mark);
        if (example->mark && !originals[i])
            g_hash_table_add(seen, &example->mark);
        sizes[example->stratum] += !originals[i];
    }
    for (size_t i = 0; i < folding->examples->len; i++) {
        struct example *example = example_at(folding, i);
        example->fold = originals[i]
                            ? originals[i]->fold
                            : dealt[example->stratum]++ * folding->count / sizes[example->stratum];
    }
}

/* Steps through the fold's own frames, as if after the training, or through all the others. */
static void feed(const struct folding *folding, struct readout *readout, size_t fold, bool held_out,
                 struct predictions *predictions)
{
    const uint64_t shift = held_out ? 3 * folding->end - MIN_LAG : 0;
    size_t next = 0;
    bool in_fold = false;
    for (const GList *at = folding->kept->blocks.head; at; at = at->next) {
        const struct block *block = kept_block(folding->kept, at);
        for (size_t row = 0, end; row < block->count; row = end) {
            for (end = block->count; next < folding->examples->len; next++) {
                const struct example *example = example_at(folding, next);
                if (example->first <= block->first + row) {
                    in_fold = example->fold == fold;
                } else if (example->first >= block->first + end ||
                           in_fold != (example->fold == fold)) {
                    end = min_count(end, example->first - block->first);
                    break;
                }
            }
            struct block part = block_part(block, row, end - row);
            part.first += shift;
            part.lasting = false;
            if (in_fold == held_out)
                predictions_add(predictions, readout_step(readout, &part), block->first + row,
                                part.count, shift);
        }
    }
    if (held_out)
        predictions_add(predictions, readout_finish(readout), 0, 0, shift);
}

static struct readout_report *run_fold(const struct folding *folding, const struct lane *lane,
                                       size_t fold, struct predictions *predictions,
                                       struct error *error)
{
    const struct readout_plan *plan = &lane->plan;
    const struct schedule schedule = {plan->schedule.washout, folding->end, plan->schedule.window};
    struct readout *readout = readout_new(&plan->settings, &plan->shape, &schedule,
                                          plan->block_frames, &(struct host){0}, error);
    if (!readout)
        return NULL;
    feed(folding, readout, fold, false, NULL);
    feed(folding, readout, fold, true, predictions);
    struct readout_report *report = memory_new(1, readout_report_size(readout));
    readout_get_report(readout, report);
    readout_free(readout);
    return report;
}

static void merge_test(struct readout_report *all, const struct readout_report *fold)
{
    const size_t targets = all->targets;
    struct confusion *confusion = report_confusion(all, PHASE_TESTING);
    for (size_t i = 0; i < targets; i++)
        moments_merge(&all->moments[targets + i], &fold->moments[targets + i]);
    for (size_t i = 0; confusion && i < targets * targets; i++)
        confusion->counts[i] += report_confusion(fold, PHASE_TESTING)->counts[i];
    if (confusion)
        confusion->frames += report_confusion(fold, PHASE_TESTING)->frames;
    all->offered[PHASE_TESTING] += fold->offered[PHASE_TESTING];
    all->known += fold->known;
    all->divergences += fold->divergences;
    all->recurred = all->recurred ?: fold->recurred;
}

static bool check_fold(const struct folding *folding, const struct readout_report *report,
                       size_t fold, struct error *error)
{
    const char *absent = class_left_out(report);
    if (!report->has_weights)
        return error_runtime(error, "fit.folds: with one fold held out, nothing is left to learn "
                                    "from; it takes at least two trials or groups that are usable");
    if (absent && folding->groups)
        return error_runtime(error,
                             "fit.folds: only the group \"%.100s\" has the class \"%.100s\", so "
                             "without it that cannot be learned; give a number of folds instead",
                             folding->groups->values[fold], absent);
    return !absent ||
           error_runtime(error,
                         "fit.folds: the class \"%.100s\" has too few usable examples to "
                         "be both learned and tested; add some, or remove it",
                         absent);
}

static bool add_fold(const struct folding *folding, size_t fold, struct predictions *predictions,
                     json_t *each, struct error *error)
{
    const struct experiment *experiment = folding->experiment;
    for (size_t i = 0; i < experiment->lane_count; i++) {
        const struct lane *lane = experiment->lanes[i];
        g_autofree struct readout_report *report =
            run_fold(folding, lane, fold, i ? NULL : predictions, error);
        if (!report || (!i && !check_fold(folding, report, fold, error)))
            return false;
        merge_test(lane->report, report);
        if (!i && report->offered[PHASE_TESTING])
            json_array_append_new(
                each,
                json_pack("{so so}", "group",
                          folding->groups ? json_text(folding->groups->values[fold]) : json_null(),
                          "test", score_to_json(report, PHASE_TESTING)));
    }
    return true;
}

/* Real classes give 0, within the noise of their score. Random walks gave 0.3 to 1.4. */
#define MOST_DRIFT 0.25

static bool check_drift(const struct folding *folding, struct predictions *predictions,
                        struct error *error)
{
    const struct experiment *experiment = folding->experiment;
    const struct texts *classes = experiment->shape.classes;
    if (!classes || folding->groups || experiment->config->fit.drift_free ||
        report_at_chance(experiment->lanes[0]->report))
        return true;
    g_autofree struct labelled_output *scored =
        NEW_ARRAY(struct labelled_output, folding->examples->len);
    size_t count = 0;
    for (size_t i = 0; i < folding->examples->len; i++) {
        const struct example *example = example_at(folding, i);
        const size_t at = (predictions->trials ? i : example->first) * predictions->columns;
        if (example->stratum < classes->count && at < predictions->values->len &&
            !isnan(g_array_index(predictions->values, float, at)))
            scored[count++] = (struct labelled_output){
                example->stratum, &g_array_index(predictions->values, float, at)};
    }
    const double share = drift_share(scored, count, classes->count * folding->count);
    return share <= MOST_DRIFT ||
           error_runtime(
               error,
               "fit.drift_free: the data is sorted by class, and %.0f%% of the difference "
               "between classes builds up gradually within them, so the score may be one "
               "of drift; measure the classes interleaved, name the sessions as `group`, "
               "or set this to true if the order is not that of a drifting bench",
               100 * fmin(share, 1));
}

json_t *cross_validate(const struct experiment *experiment, const struct kept *kept, uint64_t folds,
                       struct predictions *predictions, const _Atomic bool *stop,
                       struct error *error)
{
    const struct frame_shape *shape = &experiment->shape;
    g_autoptr(GArray) examples = g_array_new(false, false, sizeof(struct example));
    const struct texts *groups = folds == FOLDS_GROUPS ? shape->groups : NULL;
    struct folding folding = {experiment, kept, examples, groups,
                              .from = experiment->lanes[0]->plan.schedule.washout};
    list_examples(&folding);
    folding.count = groups ? groups->count : min_count(folds, examples->len);
    if (!groups)
        deal_examples(&folding);
    json_auto_t *each = json_array();
    bool ok = true;
    for (size_t fold = 0; ok && fold < folding.count; fold++)
        ok = stop && *stop ? error_runtime(error, "interrupted")
                           : add_fold(&folding, fold, predictions, each, error);
    if (ok && json_array_size(each) < 2)
        ok = error_input(
            error, "fit.folds: it takes at least two trials or groups; give run.train instead");
    return ok && check_drift(&folding, predictions, error)
               ? json_pack("{so ss sO}", "folds", json_count(json_array_size(each)), "by",
                           groups          ? "groups"
                           : shape->trials ? "trials"
                                           : "frames",
                           "each", each)
               : NULL;
}
