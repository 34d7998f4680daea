/* All that the dashboard remembers of a run. Its size depends only on the number of readouts. */
#pragma once

#include <glib.h>

#include "proto/json.h"
#include "tools/dashboard/series.h"

#define EXCERPT_SAMPLES 2048
#define OUTPUT_ROWS 2048

enum mark_kind {
    MARK_RELOAD,
    MARK_RETRAIN,
    MARK_COMMAND,
    MARK_GAP,
    MARK_KINDS
};

struct readout_history {
    struct curve curve;
    uint64_t next_seq; /* of the windows; 0 before the first */
    struct tail outputs, targets;
};

/* Raw samples from the start of one block. */
struct excerpt {
    uint64_t first;
    size_t count;
    float samples[EXCERPT_SAMPLES];
    struct timing_row timing; /* all zeros if the framer placed no frame in them */
};

struct history {
    struct subscriber_status status;
    json_t *metrics, *weights; /* the latest, or NULL */
    json_t *events;            /* the latest, of earlier runs too */
    const char *ending;        /* "finished" or "failed", once the daemon has said so */
    GHashTable *readouts;      /* name -> struct readout_history */
    struct marks marks[MARK_KINDS];
    struct tail states;
    struct excerpt trace, next_trace;
    uint64_t next_sample;
};

struct history *history_new(void);
void history_free(struct history *history);

void history_set_status(struct history *history, struct subscriber_status status);
/* Whether the readouts have changed, and with them history_topics(). */
bool history_take(struct history *history, const struct message *message);
/* What it needs of the stream. Release it with g_strfreev. */
char **history_topics(const struct history *history);

struct view_choice {
    const char *readout; /* the first, if there is none of this name */
    size_t target;
    enum curve_span span;
};

/* What the page asks for, a few times a second. page/types.d.ts describes it. */
json_t *view_json(const struct history *history, const struct view_choice *choice);

/* The latest metrics in Prometheus's text format. Release it with g_free. */
char *prometheus_text(const struct history *history);

/* `reservoir watch` reads telemetry with these too. */

const char *text_or_empty(const json_t *object, const char *path);

/* Whether two metrics in a row come from different runs; if so, a list of events says it too.
 * `before` is NULL at first. */
bool note_new_run(json_t *events, size_t limit, const json_t *before, const json_t *after);
/* All events but the greeting, which everyone gets whenever anyone subscribes. */
bool is_news(const json_t *event);

/* Drops the oldest item of a list that would grow past `limit`. */
void append_keeping(json_t *list, json_t *item, size_t limit);
