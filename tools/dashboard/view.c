#include "tools/dashboard/history.h"

#define STRETCH_FRAMES 120

/* Arrays go as base64, which costs both ends far less than printing and parsing numbers. */
static json_t *packed(const void *data, size_t bytes)
{
    g_autofree char *text = g_base64_encode(data, bytes);
    return json_string_nocheck(text);
}

static const char *const phases[] = {"train", "test"};

/* Without what is large: the scores of each target, and the confusion. */
static json_t *brief_report(json_t *report)
{
    json_t *brief = json_copy(report);
    for (size_t i = 0; i < LENGTH_OF(phases); i++) {
        json_t *scores = json_copy(value_at(report, phases[i]));
        json_object_del(scores, "targets");
        json_object_del(scores, "confusion");
        json_object_set_new(brief, phases[i], scores);
    }
    return brief;
}

static json_t *packed_marks(const struct marks *marks)
{
    return packed(marks->items, marks->count * sizeof *marks->items);
}

static json_t *curves_json(const struct history *history, enum curve_span span)
{
    json_t *curves = json_array(), *report;
    const char *name;
    json_object_foreach (value_at(history->metrics, "readouts"), name, report) {
        const struct readout_history *readout = g_hash_table_lookup(history->readouts, name);
        struct window points[CURVE_POINTS];
        const size_t count = curve_read(&readout->curve, span, points);
        const bool cut_short =
            readout->lacks_start && (span != SPAN_LATEST || readout->curve.windows < CURVE_POINTS);
        json_array_append_new(curves,
                              json_pack("{ss si so so sb ss?}", "name", name, "colour",
                                        readout->colour, "report", brief_report(report), "windows",
                                        packed(points, count * sizeof *points), "lacks_start",
                                        cut_short, "layer", layer_state(history->metrics, name)));
    }
    return curves;
}

static json_t *marks_json(const struct history *history)
{
    static const char *const names[MARK_KINDS] = {"reload", "command", "gap", "switch"};
    json_t *kinds = json_object();
    for (size_t kind = 0; kind < MARK_KINDS; kind++)
        json_object_set_new(kinds, names[kind], packed_marks(&history->marks[kind]));
    return kinds;
}

/* Consecutive frames among the pairs. */
struct consecutive {
    size_t end, length;
    uint64_t last_frame;
};

/* Outputs and targets come in separate messages, and either may have been lost. */
static json_t *pairs_json(const struct readout_history *readout, size_t target)
{
    const struct tail *outputs = &readout->outputs, *targets = &readout->targets;
    if (target >= outputs->width || outputs->width != targets->width)
        return json_null();
    float pairs[OUTPUT_ROWS][2];
    size_t count = 0;
    struct consecutive latest = {0},
                       best = {0}; /* the latest that is long enough, or the longest */
    for (size_t i = 0, j = 0; i < tail_length(outputs) && j < tail_length(targets);) {
        const uint64_t frame = tail_frame(outputs, i), target_frame = tail_frame(targets, j);
        if (frame == target_frame) {
            pairs[count][0] = tail_row(outputs, i)[target];
            pairs[count++][1] = tail_row(targets, j)[target];
            const size_t length = frame == latest.last_frame + 1 ? latest.length + 1 : 1;
            latest = (struct consecutive){count, MIN(length, STRETCH_FRAMES), frame};
            best = latest.length >= best.length ? latest : best;
        }
        i += frame <= target_frame;
        j += frame >= target_frame;
    }
    return json_pack("{so s{so so so}}", "values", packed(pairs, count * sizeof *pairs), "stretch",
                     "end", json_count(best.end), "length", json_count(best.length), "frame",
                     json_count(best.last_frame));
}

static json_t *weights_json(const json_t *weights, size_t target)
{
    const json_t *row = json_array_get(value_at(weights, "weights"), target);
    if (!row)
        return json_null();
    g_autoptr(GByteArray) values = g_byte_array_new();
    for (size_t i = 0; i < json_array_size(row); i++) {
        const float weight = (float)json_number_or_nan(json_array_get(row, i));
        g_byte_array_append(values, (const guint8 *)&weight, sizeof weight);
    }
    return json_pack("{so sO? sO?}", "values", packed(values->data, values->len), "from",
                     value_at(weights, "from"), "intercept",
                     json_array_get(value_at(weights, "intercept"), target));
}

/* Null if the readout has only one. */
static json_t *target_scores(const json_t *report, size_t target)
{
    return json_pack("{sO sO}", "train", json_array_get(value_at(report, "train.targets"), target),
                     "test", json_array_get(value_at(report, "test.targets"), target))
               ?: json_null();
}

static json_t *chosen_json(const struct history *history, const struct view_choice *choice)
{
    const char *name =
        g_hash_table_contains(history->readouts, choice->readout)
            ? choice->readout
            : json_object_iter_key(json_object_iter(value_at(history->metrics, "readouts")));
    if (!name)
        return json_null();
    const json_t *weights = json_object_get(value_at(history->weights, "readouts"), name);
    const size_t target =
        choice->target < json_array_size(value_at(weights, "targets")) ? choice->target : 0;
    const struct readout_history *readout = g_hash_table_lookup(history->readouts, name);
    const json_t *report = json_object_get(value_at(history->metrics, "readouts"), name);
    return json_pack(
        "{ss so sO? so sO? so so so}", "name", name, "target", json_count(target), "targets",
        value_at(weights, "targets"), "scores", target_scores(report, target), "confusion",
        value_at(scores_so_far(report), "confusion"), "weights", weights_json(weights, target),
        "pairs", pairs_json(readout, target), "retrains", packed_marks(&readout->retrains));
}

static json_t *states_json(const struct tail *states)
{
    const size_t rows = tail_length(states), row_bytes = states->columns * sizeof(float);
    if (!rows)
        return json_null();
    g_autoptr(GByteArray) values = g_byte_array_new();
    for (size_t row = 0; row < rows; row++)
        g_byte_array_append(values, (const guint8 *)tail_row(states, row), row_bytes);
    return json_pack("{so so so so}", "values", packed(values->data, values->len), "columns",
                     json_count(states->columns), "stride", json_count(states->stride), "nodes",
                     json_count(states->width));
}

static json_t *trace_json(const struct history *history)
{
    const struct excerpt *trace = &history->trace;
    const struct timing_row *timing =
        is_unlocked(history) ? &(struct timing_row){0} : &trace->timing;
    if (!trace->count)
        return json_null();
    return json_pack(
        "{so so so so s[oo]}", "samples", packed(trace->samples, trace->count * sizeof(float)),
        "frame", json_number_or_null(timing->frame), "start",
        json_number_or_null(timing->first_sample - (double)trace->first), "samples_per_node",
        json_number_or_null(timing->samples_per_node), "window",
        json_number_or_null(timing->window_start), json_number_or_null(timing->window_end));
}

static json_t *link_json(const struct history *history)
{
    static const char *const states[] = {
        [LINK_WAITING] = "waiting", [LINK_STALE] = "stale", [LINK_LIVE] = "live"};
    const struct subscriber_status *status = &history->status;
    return json_pack("{ss so so sb}", "state", history->ending ?: states[status->state], "problem",
                     json_text(status->problem ?: ""), "silence",
                     json_number_or_null(status->silence), "has_stream", status->has_stream);
}

json_t *view_json(const struct history *history, const struct view_choice *choice)
{
    json_t *metrics = json_copy(history->metrics);
    json_object_del(metrics, "readouts"); /* they go in a list, since JavaScript reorders keys */
    if (!json_is_array(value_at(metrics, "reasons")))
        json_object_set_new(metrics, "reasons", json_array());
    json_object_set_new(metrics, "baseline", brief_report(value_at(metrics, "baseline")));
    return json_pack("{sf so so? so so so so so so}", "started", history->news.started, "link",
                     link_json(history), "metrics", metrics, "readouts",
                     curves_json(history, choice->span), "marks", marks_json(history), "chosen",
                     chosen_json(history, choice), "states", states_json(&history->states), "trace",
                     trace_json(history), "events",
                     json_incref(history->news.events) ?: json_array());
}
