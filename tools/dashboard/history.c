#include "tools/dashboard/history.h"

#include <math.h>

#define MAX_EVENTS 100
#define FEW_WINDOWS 4
#define STATE_ROWS 100
#define STATE_COLUMNS 200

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
    history->news.limit = MAX_EVENTS;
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
    history->next_colour = 0;
}

void history_free(struct history *history)
{
    forget_run(history);
    g_hash_table_unref(history->readouts);
    news_release(&history->news);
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

static gboolean has_colour(void *name, void *readout, void *colour)
{
    (void)name;
    return ((struct readout_history *)readout)->colour == *(unsigned *)colour;
}

/* In turn, so that a new readout is not taken for one that has just gone. */
static unsigned take_colour(struct history *history)
{
    for (unsigned tried = 0;; tried++) {
        unsigned colour = history->next_colour++ % COLOURS;
        if (tried == COLOURS || !g_hash_table_find(history->readouts, has_colour, &colour))
            return colour;
    }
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
        readout->colour = take_colour(history);
        readout->outputs = readout->targets = (struct tail){OUTPUT_ROWS, MAX_TARGETS};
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

/* Whether the readout was at work before the first window that we have. A window does not count
 * the frames that it skips, so those can be allowed for only once a few have shown their length. */
static bool lacks_start(const struct curve *curve, const json_t *report, double frame)
{
    const struct window *first = curve->points[SPAN_FIRST];
    if (!curve->windows || frame < first->end_frame)
        return false;
    const double before = number_at(report, "train.frames") + number_at(report, "test.frames") -
                          (frame - first->end_frame);
    double length = first->frames;
    for (size_t i = 1; i < MIN(curve->windows, FEW_WINDOWS); i++)
        length = fmax(length, first[i].end_frame - first[i - 1].end_frame);
    const bool counts_trials = value_at(report, "skipped_trials");
    return (before > first->frames && !counts_trials) ||
           (curve->windows >= FEW_WINDOWS &&
            before + (double)count_at(report, "skipped_frames") > 1.5 * length);
}

static void check_starts(struct history *history)
{
    const char *name;
    json_t *report;
    json_object_foreach (value_at(history->metrics, "readouts"), name, report) {
        struct readout_history *readout = g_hash_table_lookup(history->readouts, name);
        readout->lacks_start |=
            lacks_start(&readout->curve, report, number_at(history->metrics, "frame"));
    }
}

/* By the rule in the latest metrics. */
static void mark_switches(struct history *history, uint64_t until)
{
    const json_t *rule = value_at(history->metrics, "switching");
    const json_t *gains = value_at(rule, "gains");
    const uint64_t every = count_at(rule, "every"), count = json_array_size(gains);
    const uint64_t period = count_at(rule, "period") ?: UINT64_MAX;
    uint64_t frame = history->switches_until;
    history->switches_until = MAX(frame, until);
    for (size_t steps = 0; every && count && frame < until; steps++) {
        const uint64_t at = (frame + count_at(rule, "offset")) % period;
        const uint64_t step = MIN(every - at % every, period - at);
        frame += step;
        const bool too_many = steps == MAX_MARKS;
        if (frame <= until &&
            (too_many || !json_equal(json_array_get(gains, at / every % count),
                                     json_array_get(gains, (at + step) % period / every % count))))
            marks_add(&history->marks[MARK_SWITCH], (double)frame,
                      (double)(too_many ? until : frame));
        if (too_many)
            break;
    }
}

static bool take_metrics(struct history *history, json_t *metrics)
{
    const bool changed = match_readouts(history, json_object_get(metrics, "readouts"));
    const double from = number_at(history->metrics, "frame"), to = number_at(metrics, "frame");
    if (number_at(metrics, "dropped_frames") > number_at(history->metrics, "dropped_frames"))
        marks_add(&history->marks[MARK_GAP], from, to);
    if (!history->status.has_stream && to > from)
        sample_curves(history, metrics);
    if (!history->metrics)
        history->switches_until = count_at(metrics, "frame");
    json_decref(history->metrics);
    history->metrics = json_incref(metrics);
    mark_switches(history, count_at(metrics, "frame"));
    check_starts(history);
    return changed;
}

static void take_event(struct history *history, const json_t *event)
{
    const char *kind = text_or_empty(event, "kind");
    struct readout_history *readout =
        g_hash_table_lookup(history->readouts, text_or_empty(event, "readout"));
    struct marks *marks = g_str_equal(kind, "reloaded")             ? &history->marks[MARK_RELOAD]
                          : g_str_equal(kind, "command")            ? &history->marks[MARK_COMMAND]
                          : g_str_equal(kind, "retrain") && readout ? &readout->retrains
                                                                    : NULL;
    const double frame = number_at(event, "frame");
    if (marks && isfinite(frame))
        marks_add(marks, frame, frame);
    if (g_str_equal(kind, "reloaded"))
        mark_switches(history, count_at(event, "frame"));
    if (g_str_equal(kind, "finished"))
        history->ending =
            g_str_equal(text_or_empty(event, "level"), "error") ? "failed" : "finished";
}

static bool holds(const struct message *message, const char *array, enum array_kind kind)
{
    const struct stream_header *header = &message->header;
    const size_t row_bytes = header->columns * array_types[kind].item_size;
    return g_str_equal(array, array_types[kind].name) && row_bytes && header->rows &&
           memcmp(header->dtype, array_types[kind].dtype, sizeof header->dtype) == 0 &&
           message->size % row_bytes == 0 && message->size / row_bytes == header->rows;
}

bool is_unlocked(const struct history *history)
{
    return json_is_false(value_at(history->metrics, "framer.locked"));
}

/* A block's samples may come in several messages, and its timing follows them. */
static void take_samples(struct history *history, const struct message *message)
{
    struct excerpt *excerpt = &history->next_trace;
    const bool unlocked = is_unlocked(history);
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
    if (!is_unlocked(history) &&
        fabs(excerpt->timing.first_sample - (double)excerpt->first) < (double)excerpt->count)
        history->trace = *excerpt;
    excerpt->count = 0;
}

static void take_windows(struct history *history, struct readout_history *readout,
                         const struct message *message)
{
    const size_t row_bytes = message->size / message->header.rows;
    for (size_t row = 0; row_bytes >= sizeof(struct window) && row < message->header.rows; row++) {
        struct window window;
        memcpy(&window, (const char *)message->rows + row * row_bytes, sizeof window);
        if (row == 0 && readout->next_seq && message->header.seq > readout->next_seq)
            curve_break(&readout->curve, &window);
        curve_add(&readout->curve, &window);
    }
    if (!readout->next_seq) /* the run's last metrics may have overtaken them */
        check_starts(history);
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
        take_windows(history, readout, message);
}

bool history_take(struct history *history, const struct message *message)
{
    if (!message->body) {
        take_block(history, message);
        return false;
    }
    if (news_take(&history->news, message))
        forget_run(history);
    if (g_str_equal(message->topic, "metrics"))
        return take_metrics(history, message->body);
    if (g_str_equal(message->topic, "events")) {
        take_event(history, message->body);
    } else if (g_str_equal(message->topic, "weights")) {
        json_decref(history->weights);
        history->weights = json_incref(message->body);
    }
    return false;
}
