#include "core/readout/readout.h"
#include "core/readout/score.h"
#include "proto/json.h"
#include "proto/readout_json.h"
#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FORMAT "reservoird-weights"
#define VERSION 1
/* Room for the most weights that a readout can have, each on a line of its own. */
#define MAX_FILE_BYTES (256 << 20)

static json_t *as_fixed_point(double value)
{
    return json_integer(llround(ldexp(value, FIXED_POINT_BITS)));
}

static void add_values(json_t *object, const struct weights *weights, json_t *(*number)(double))
{
    const size_t features = feature_count(&weights->layout);
    json_t *rows = json_array(), *intercepts = json_array();
    for (size_t target = 0; target < weights->targets; target++) {
        const double *values = weights->values + target * (features + 1);
        json_t *row = json_array();
        for (size_t i = 0; i < features; i++)
            json_array_append_new(row, number(values[i]));
        json_array_append_new(rows, row);
        json_array_append_new(intercepts, number(values[features]));
    }
    json_object_set_new(object, "weights", rows);
    json_object_set_new(object, "intercept", intercepts);
}

static json_t *hash_to_json(uint64_t hash)
{
    return json_sprintf("%016" PRIx64, hash);
}

static json_t *record_to_json(const struct training_record *record)
{
    json_t *spans = json_array();
    for (const struct learned_span *span = record->spans; span < record->spans + record->count;
         span++) {
        json_t *landmarks = json_array();
        for (const struct landmark *at = span->landmarks; at < span->landmarks + span->count; at++)
            json_array_append_new(landmarks, json_sprintf("%" PRIu64 " %016" PRIx64 " %016" PRIx64,
                                                          at->frame, at->states, at->task));
        json_array_append_new(spans, json_pack("{so so so so so}", "first", json_count(span->first),
                                               "end", json_count(span->end), "pilots_end",
                                               json_count(span->pilots_end), "period",
                                               json_count(span->period), "landmarks", landmarks));
    }
    return json_pack("{sb so}", "complete", record->complete, "spans", spans);
}

#define MARK_DIGITS 16

static json_t *marks_to_json(const struct trial_marks *marks)
{
    g_autoptr(GString) text = g_string_sized_new(marks->count * MARK_DIGITS);
    for (size_t i = 0; i < marks->count; i++)
        g_string_append_printf(text, "%016" PRIx64, marks->values[i]);
    return json_string(text->str);
}

static json_t *cut_to_json(const struct node_cut *cut)
{
    return json_pack("{so s[ff] so}", "mask", hash_to_json(cut->mask), "window", cut->window_start,
                     cut->window_end, "edge", json_number_or_null(cut->edge));
}

json_t *weights_to_json(const struct weights *weights)
{
    const struct feature_layout *layout = &weights->layout;
    json_t *columns = json_array();
    for (size_t target = 0; target < weights->targets; target++)
        json_array_append_new(columns, json_integer(weights->columns[target]));
    json_t *object =
        json_pack("{ss sI sI sb so so}", "from", feature_source_name(layout->from), "width",
                  (json_int_t)layout->width, "history", (json_int_t)layout->history, "squares",
                  layout->squares, "lag", lag_to_json(weights->lag), "targets", columns);
    json_t *record = record_to_json(&weights->record);
    if (weights->classes)
        json_object_set_new(object, "classes", texts_to_json(weights->classes));
    if (layout->parts) {
        json_object_set_new(object, "pool", json_string(pooling_name(layout->pooling)));
        json_object_set_new(object, "parts", json_count(layout->parts));
        json_object_set_new(record, "trials", marks_to_json(weights_marks(weights)));
    }
    add_values(object, weights, json_number_or_null);
    json_object_set_new(object, "learned_from", record);
    if (weights->cut.mask)
        json_object_set_new(object, "cut", cut_to_json(&weights->cut));
    if (weights->fixed_point) {
        json_t *fixed = json_pack("{si si}", "bits", 16, "fraction_bits", FIXED_POINT_BITS);
        add_values(fixed, weights, as_fixed_point);
        json_object_set_new(object, "fixed_point", fixed);
    }
    return object;
}

static bool all_finite(const struct weights *weights)
{
    for (size_t i = 0; i < weights_count(weights); i++)
        if (!isfinite(weights->values[i]))
            return false;
    return true;
}

bool weights_save(const char *path, const struct weights *weights, const json_t *origin,
                  struct error *error)
{
    if (!all_finite(weights))
        return error_runtime(error, "%s: not saved, because the weights have blown up", path);
    json_auto_t *file =
        json_pack("{ss si sO*}", "format", FORMAT, "version", VERSION, "origin", origin);
    json_object_update_new(file, weights_to_json(weights));
    g_autofree char *text = json_dumps(file, JSON_INDENT(1));
    g_autofree char *ended = g_strconcat(text, "\n", NULL);
    g_autoptr(GError) failure = NULL;
    const GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    if (!g_file_set_contents_full(path, ended, -1, flags, 0666, &failure))
        return error_runtime(error, "%s: cannot save the weights: %s", path, failure->message);
    return true;
}

static bool check_header(json_t *file, struct error *error)
{
    const char *format = NULL;
    json_int_t version = 0;
    if (json_unpack(file, "{ss sI}", "format", &format, "version", &version) != 0 ||
        strcmp(format, FORMAT) != 0)
        return error_input(error, "not a weights file; `reservoir save` writes one");
    if (version != VERSION)
        return error_input(error, "format version %lld, but this release reads %d; upgrade it",
                           version, VERSION);
    return true;
}

static bool read_pooling(const json_t *file, struct feature_layout *layout, struct error *error)
{
    if (!json_object_get(file, "pool"))
        return true;
    layout->parts = count_at(file, "parts");
    while (layout->pooling < POOL_LAST &&
           g_strcmp0(text_at(file, "pool"), pooling_name(layout->pooling)))
        layout->pooling++;
    return (!g_strcmp0(text_at(file, "pool"), pooling_name(layout->pooling)) &&
            layout->parts >= 1 && layout->parts <= MAX_TRIAL_PARTS &&
            json_object_get(file, "classes")) ||
           error_input(error,
                       "pool: must be mean, vote or last, and come with classes and 1 to %d parts",
                       MAX_TRIAL_PARTS);
}

static bool read_layout(json_t *file, struct feature_layout *layout, struct error *error)
{
    const char *from = NULL;
    json_int_t width = 0, history = 0;
    int squares = 0;
    json_error_t failure;
    if (json_unpack_ex(file, &failure, 0, "{ss sI sI sb}", "from", &from, "width", &width,
                       "history", &history, "squares", &squares) != 0)
        return error_input(error, "from, width, history or squares: %s", failure.text);
    enum feature_source source = FROM_STATES;
    while (strcmp(from, feature_source_name(source)) != 0)
        if (source++ == FROM_LAYER)
            return error_input(error, "from: must be \"states\", \"inputs\" or \"layer\"");
    *layout = (struct feature_layout){source, width, history, squares};
    if (!read_pooling(file, layout, error))
        return false;
    if (width < 1 || width > MAX_STATES || history < 1 || history > MAX_HISTORY ||
        feature_count(layout) > MAX_FEATURES)
        return error_input(error, "width and history: must make 1 to %d features", MAX_FEATURES);
    return true;
}

/* Before anything is allocated, so that a small file cannot ask for much memory. */
static bool check_shape(const json_t *file, size_t features, size_t targets, struct error *error)
{
    const json_t *rows = json_object_get(file, "weights");
    if (targets < 1 || targets > MAX_TARGETS)
        return error_input(error, "targets: must list 1 to %d targets", MAX_TARGETS);
    if (json_array_size(rows) != targets ||
        json_array_size(json_object_get(file, "intercept")) != targets)
        return error_input(error, "weights and intercept: each must be a list of %zu, one a target",
                           targets);
    for (size_t target = 0; target < targets; target++)
        if (json_array_size(json_array_get(rows, target)) != features)
            return error_input(error, "weights[%zu]: must be a list of %zu numbers, one a feature",
                               target, features);
    return true;
}

static bool is_integer_in(const json_t *value, json_int_t min, json_int_t max)
{
    return json_is_integer(value) && json_integer_value(value) >= min &&
           json_integer_value(value) <= max;
}

static bool read_values(const json_t *file, struct weights *weights, struct error *error)
{
    const json_t *lag = json_object_get(file, "lag");
    if (!json_is_null(lag) && !is_integer_in(lag, MIN_LAG, MAX_LAG))
        return error_input(error, "lag: must be a whole number from %d to %d", MIN_LAG, MAX_LAG);
    weights->lag = json_is_null(lag) ? LAG_UNKNOWN : json_integer_value(lag);
    weights->fixed_point = json_object_get(file, "fixed_point");

    double *values = weights->values;
    for (size_t target = 0; target < weights->targets; target++) {
        const json_t *column = json_array_get(json_object_get(file, "targets"), target);
        if (!is_integer_in(column, 0, MAX_TARGETS - 1))
            return error_input(error, "targets: must be whole numbers below %d", MAX_TARGETS);
        weights->columns[target] = (uint16_t)json_integer_value(column);
        const json_t *row = json_array_get(json_object_get(file, "weights"), target);
        for (size_t i = 0; i < json_array_size(row); i++)
            *values++ = json_number_or_nan(json_array_get(row, i));
        *values++ = json_number_or_nan(json_array_get(json_object_get(file, "intercept"), target));
    }
    return all_finite(weights) || error_input(error, "weights and intercept: must all be numbers");
}

/* Moves `text` past the number, or to NULL if there is none. */
static uint64_t read_word(const char **text, int base)
{
    char *end = NULL;
    const uint64_t word = *text ? g_ascii_strtoull(*text, &end, base) : 0;
    *text = end == *text ? NULL : end;
    return word;
}

static bool read_span(json_t *object, struct learned_span *span)
{
    json_int_t first, end, pilots_end, period;
    json_t *landmarks;
    if (json_unpack(object, "{sI sI sI sI so}", "first", &first, "end", &end, "pilots_end",
                    &pilots_end, "period", &period, "landmarks", &landmarks) != 0 ||
        first < 0 || end < first || pilots_end < end || period < 0 ||
        json_array_size(landmarks) > LENGTH_OF(span->landmarks))
        return false;
    *span = (struct learned_span){first, end, pilots_end, period, json_array_size(landmarks)};
    const char *text = "";
    for (size_t i = 0; text && i < span->count; i++) {
        text = json_string_value(json_array_get(landmarks, i));
        span->landmarks[i].frame = read_word(&text, 10);
        span->landmarks[i].states = read_word(&text, 16);
        span->landmarks[i].task = read_word(&text, 16);
    }
    return text;
}

/* Weights from elsewhere, and those of the first release, have none. */
static bool read_record(const json_t *object, struct training_record *record, struct error *error)
{
    const json_t *spans = json_object_get(object, "spans");
    record->complete = is_true_at(object, "complete");
    record->count = json_array_size(spans);
    bool good = record->count <= MAX_SPANS && (!object || json_is_array(spans));
    for (size_t i = 0; good && i < record->count; i++)
        good = read_span(json_array_get(spans, i), &record->spans[i]);
    return good || error_input(error, "learned_from: damaged; it must stay as it was saved");
}

static bool read_marks(const char *text, struct weights *weights, struct error *error)
{
    struct trial_marks *marks = weights_marks(weights);
    if (!marks)
        return true;
    weights->record.complete &= text != NULL;
    for (; text && *text; text += MARK_DIGITS) {
        char digits[MARK_DIGITS + 1] = "";
        memcpy(digits, text, strnlen(text, MARK_DIGITS));
        if (marks->count == MAX_TRIAL_MARKS || strspn(digits, "0123456789abcdef") != MARK_DIGITS)
            return error_input(error, "learned_from: damaged; it must stay as it was saved");
        marks->values[marks->count++] = g_ascii_strtoull(digits, NULL, 16);
    }
    return true;
}

static bool read_classes(const json_t *list, struct weights *weights, struct error *error)
{
    weights->classes = json_array_size(list) == weights->targets ? classes_from_json(list) : NULL;
    return !list || weights->classes ||
           error_input(error, "classes: must be %zu distinct names, one a target",
                       weights->targets);
}

static bool read_cut(json_t *object, struct node_cut *cut, struct error *error)
{
    const char *mask = NULL;
    if (!object)
        return true;
    json_unpack(object, "{s[FF] ss}", "window", &cut->window_start, &cut->window_end, "mask",
                &mask);
    cut->mask = read_word(&mask, 16);
    cut->edge = number_at(object, "edge");
    return (mask && cut->window_start >= -1 && cut->window_start < cut->window_end &&
            cut->window_end <= 2 && !(fabs(cut->edge) > MAX_NODES)) ||
           error_input(error, "cut: damaged; it must stay as it was saved");
}

struct weights *weights_from_json(json_t *file, struct error *error)
{
    struct feature_layout layout = {0};
    const size_t targets = json_array_size(json_object_get(file, "targets"));
    if (!read_layout(file, &layout, error) ||
        !check_shape(file, feature_count(&layout), targets, error))
        return NULL;
    struct weights *weights = weights_new(&layout, targets);
    if (read_values(file, weights, error) &&
        read_cut(json_object_get(file, "cut"), &weights->cut, error) &&
        read_record(json_object_get(file, "learned_from"), &weights->record, error) &&
        read_marks(text_at(file, "learned_from.trials"), weights, error) &&
        read_classes(json_object_get(file, "classes"), weights, error))
        return weights;
    free(weights);
    return NULL;
}

/* Opening a pipe or a device could block for ever. */
static bool check_file(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_input(error, "cannot read the weights: %s", g_strerror(errno));
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES)
        return error_input(error, "weights must be a plain file of at most %d MB",
                           MAX_FILE_BYTES >> 20);
    return true;
}

struct weights *weights_load(const char *path, json_t **origin, struct error *error)
{
    struct weights *weights = NULL;
    if (check_file(path, error)) {
        json_error_t failure;
        json_auto_t *file = json_load_file(path, JSON_REJECT_DUPLICATES, &failure);
        if (!file)
            error_set(error, ERROR_INPUT, "cannot read it as JSON (line %d): %s", failure.line,
                      failure.text);
        else if (check_header(file, error))
            weights = weights_from_json(file, error);
        if (weights && origin)
            *origin = json_incref(json_object_get(file, "origin"));
    }
    if (!weights)
        error_prefix(error, "%s: ", path);
    return weights;
}
