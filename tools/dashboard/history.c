#include "tools/dashboard/history.h"

#include <math.h>

const char *text_or_empty(const json_t *object, const char *path)
{
    return text_at(object, path) ?: "";
}

bool note_new_run(json_t *events, size_t limit, const json_t *before, const json_t *after)
{
    const double start = number_at(after, "timestamp") - number_at(after, "seconds");
    const double missed = number_at(after, "seq") - number_at(before, "seq") - 1;
    /* The clock alone does not tell, since it may be set during a run. */
    const bool another = missed < 0 || number_at(after, "seconds") < number_at(before, "seconds") ||
                         (missed > 0 && start > number_at(before, "timestamp"));
    if (another) {
        json_auto_t *event =
            json_pack("{so si ss ss ss}", "timestamp", json_number_or_null(start), "frame", 0,
                      "kind", "new_run", "level", "info", "message", "a new run began");
        append_keeping(events, event, limit);
    }
    return another;
}

bool is_news(const json_t *event)
{
    return !g_str_equal(text_or_empty(event, "kind"), "running");
}

void append_keeping(json_t *list, json_t *item, size_t limit)
{
    json_array_append(list, item);
    if (json_array_size(list) > limit)
        json_array_remove(list, 0);
}

#define MAX_EVENTS 100
#define STATE_ROWS 100
#define STATE_COLUMNS 200
#define OUTPUT_COLUMNS 128

static void free_readout(void *pointer)
{
    struct readout_history *readout = pointer;
    tail_clear(&readout->outputs);
    tail_clear(&readout->targets);
    g_free(readout);
}

struct history *history_new(void)
{
    struct history *history = g_new0(struct history, 1);
    history->events = json_array();
    history->readouts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_readout);
    history->states = (struct tail){STATE_ROWS, STATE_COLUMNS};
    return history;
}

static void forget_run(struct history *history)
{
    g_clear_pointer(&history->metrics, json_decref);
    g_clear_pointer(&history->weights, json_decref);
    g_hash_table_remove_all(history->readouts);
    memset(history->marks, 0, sizeof history->marks);
    tail_clear(&history->states);
    history->trace.count = history->next_trace.count = 0;
    history->ending = NULL;
}

void history_free(struct history *history)
{
    forget_run(history);
    g_hash_table_unref(history->readouts);
    json_decref(history->events);
    g_free((char *)history->status.problem);
    g_free(history);
}

void history_set_status(struct history *history, struct subscriber_status status)
{
    g_free((char *)history->status.problem);
    history->status = status;
    history->status.problem = g_strdup(status.problem);
}

char **history_topics(const struct history *history)
{
    g_autoptr(GStrvBuilder) topics = g_strv_builder_new();
    g_strv_builder_add_many(topics, "preview/states", "preview/samples", "preview/timing", NULL);
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(history->readouts, NULL);
    for (const char **name = names; *name; name++) {
        g_autofree char *outputs = g_strdup_printf("preview/readouts/%s/outputs", *name);
        g_autofree char *targets = g_strdup_printf("preview/readouts/%s/targets", *name);
        g_autofree char *windows = g_strdup_printf("block/readouts/%s/windows", *name);
        g_strv_builder_add_many(topics, outputs, targets, windows, NULL);
    }
    return g_strv_builder_end(topics);
}

static gboolean is_gone(void *name, void *readout, void *reports)
{
    (void)readout;
    return !json_object_get(reports, name);
}

static bool match_readouts(struct history *history, json_t *reports)
{
    bool changed = g_hash_table_foreach_remove(history->readouts, is_gone, reports);
    const char *name;
    json_t *report;
    json_object_foreach (reports, name, report) {
        if (g_hash_table_contains(history->readouts, name))
            continue;
        struct readout_history *readout = g_new0(struct readout_history, 1);
        readout->outputs = readout->targets = (struct tail){OUTPUT_ROWS, OUTPUT_COLUMNS};
        g_hash_table_insert(history->readouts, g_strdup(name), readout);
        changed = true;
    }
    return changed;
}

/* Without the stream there is only the window that happened to be the latest. */
static void sample_curves(struct history *history, const json_t *metrics)
{
    const char *name;
    json_t *report;
    json_object_foreach (json_object_get(metrics, "readouts"), name, report) {
        struct readout_history *readout = g_hash_table_lookup(history->readouts, name);
        const struct window window = {
            .end_frame = number_at(metrics, "frame"),
            .frames = 1,
            .ser = number_at(report, "ser"),
            .nmse = number_at(report, "nmse"),
            .step = number_at(report, "step"),
            .learning = g_str_equal(text_or_empty(report, "state"), "training"),
        };
        curve_add(&readout->curve, &window);
    }
}

static bool take_metrics(struct history *history, json_t *metrics)
{
    if (note_new_run(history->events, MAX_EVENTS, history->metrics, metrics))
        forget_run(history);
    const bool changed = match_readouts(history, json_object_get(metrics, "readouts"));
    const double from = number_at(history->metrics, "frame"), to = number_at(metrics, "frame");
    if (number_at(metrics, "dropped_frames") > number_at(history->metrics, "dropped_frames"))
        marks_add(&history->marks[MARK_GAP], from, to);
    if (json_is_false(value_at(metrics, "framer.locked")) && history->trace.timing.samples_per_node)
        history->trace.count = 0; /* its windows no longer hold */
    if (!history->status.has_stream && to > from)
        sample_curves(history, metrics);
    json_decref(history->metrics);
    history->metrics = json_incref(metrics);
    return changed;
}

static void take_event(struct history *history, json_t *event)
{
    static const char *const marked[] = {
        [MARK_RELOAD] = "reloaded", [MARK_RETRAIN] = "retrain", [MARK_COMMAND] = "command"};
    const char *kind = text_or_empty(event, "kind");
    const double frame = number_at(event, "frame");
    for (size_t i = 0; i < LENGTH_OF(marked); i++)
        if (g_str_equal(kind, marked[i]) && isfinite(frame))
            marks_add(&history->marks[i], frame, frame);
    if (g_str_equal(kind, "finished"))
        history->ending =
            g_str_equal(text_or_empty(event, "level"), "error") ? "failed" : "finished";
    if (!is_news(event))
        return;
    /* Not their details, which can be as large as a configuration. */
    json_auto_t *kept = json_object();
    static const char *const keys[] = {"timestamp", "frame", "kind", "level", "readout", "message"};
    for (size_t i = 0; i < LENGTH_OF(keys); i++)
        json_object_set(kept, keys[i], json_object_get(event, keys[i]));
    append_keeping(history->events, kept, MAX_EVENTS);
}

static bool holds(const struct message *message, const char *array, enum array_kind kind)
{
    const struct stream_header *header = &message->header;
    const size_t row_bytes = header->columns * array_types[kind].item_size;
    return g_str_equal(array, array_types[kind].name) && row_bytes && header->rows &&
           memcmp(header->dtype, array_types[kind].dtype, sizeof header->dtype) == 0 &&
           message->size % row_bytes == 0 && message->size / row_bytes == header->rows;
}

/* A block's samples may come in several messages, and its timing follows them. */
static void take_samples(struct history *history, const struct message *message)
{
    struct excerpt *excerpt = &history->next_trace;
    const bool unlocked = json_is_false(value_at(history->metrics, "framer.locked"));
    const bool continues = excerpt->count && message->header.first == history->next_sample;
    history->next_sample = message->header.first + message->header.rows;
    if (continues && !unlocked)
        return;
    excerpt->first = message->header.first;
    excerpt->count = MIN(message->header.rows, EXCERPT_SAMPLES);
    excerpt->timing = (struct timing_row){0};
    memcpy(excerpt->samples, message->rows, excerpt->count * sizeof(float));
    if (unlocked)
        history->trace = *excerpt;
}

static void take_timing(struct history *history, const struct message *message)
{
    struct excerpt *excerpt = &history->next_trace;
    memcpy(&excerpt->timing, message->rows, MIN(message->size, sizeof excerpt->timing));
    if (fabs(excerpt->timing.first_sample - (double)excerpt->first) < (double)excerpt->count)
        history->trace = *excerpt;
    excerpt->count = 0;
}

static void take_windows(struct readout_history *readout, const struct message *message)
{
    const size_t row_bytes = message->size / message->header.rows;
    for (size_t row = 0; row_bytes >= sizeof(struct window) && row < message->header.rows; row++) {
        struct window window;
        memcpy(&window, (const char *)message->rows + row * row_bytes, sizeof window);
        if (row == 0 && readout->next_seq && message->header.seq > readout->next_seq)
            curve_break(&readout->curve, &window);
        curve_add(&readout->curve, &window);
    }
    readout->next_seq = message->header.seq + 1;
}

/* The topic is FAMILY/ARRAY or FAMILY/readouts/NAME/ARRAY. */
static void take_block(struct history *history, const struct message *message)
{
    g_auto(GStrv) path = g_strsplit(message->topic, "/", 0);
    const size_t depth = g_strv_length(path);
    struct readout_history *readout =
        depth == 4 ? g_hash_table_lookup(history->readouts, path[2]) : NULL;
    const char *shared = depth == 2 ? path[1] : "";
    if (holds(message, shared, ARRAY_STATES))
        tail_add(&history->states, message);
    else if (holds(message, shared, ARRAY_SAMPLES))
        take_samples(history, message);
    else if (holds(message, shared, ARRAY_TIMING))
        take_timing(history, message);
    else if (readout && holds(message, path[3], ARRAY_OUTPUTS))
        tail_add(&readout->outputs, message);
    else if (readout && holds(message, path[3], ARRAY_ALIGNED_TARGETS))
        tail_add(&readout->targets, message);
    else if (readout && holds(message, path[3], ARRAY_WINDOWS))
        take_windows(readout, message);
}

bool history_take(struct history *history, const struct message *message)
{
    if (!message->body) {
        take_block(history, message);
    } else if (g_str_equal(message->topic, "metrics")) {
        return take_metrics(history, message->body);
    } else if (g_str_equal(message->topic, "events")) {
        take_event(history, message->body);
    } else if (g_str_equal(message->topic, "weights")) {
        json_decref(history->weights);
        history->weights = json_incref(message->body);
    }
    return false;
}
