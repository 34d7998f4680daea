/* All that the dashboard remembers of a run. Its size depends only on the number of readouts. */
#pragma once

#include <glib.h>

#include "tools/dashboard/news.h"
#include "tools/dashboard/series.h"

#define EXCERPT_SAMPLES 2048
#define OUTPUT_ROWS 2048
#define COLOURS 8 /* that the page has for readouts */

enum mark_kind {
    MARK_RELOAD,
    MARK_COMMAND,
    MARK_GAP,
    MARK_SWITCH,
    MARK_KINDS
};

struct readout_history {
    unsigned colour;
    struct curve curve;
    bool lacks_start; /* it was scored before we listened */
    struct marks retrains;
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
    struct news news;
    const char *ending;   /* "finished" or "failed", once the daemon has said so */
    GHashTable *readouts; /* name -> struct readout_history */
    unsigned next_colour;
    struct marks marks[MARK_KINDS];
    uint64_t switches_until; /* the frame up to which they are marked */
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
/* The framer goes on cutting frames then, but at places that mean nothing. */
bool is_unlocked(const struct history *history);

struct view_choice {
    const char *readout; /* the first, if there is none of this name */
    size_t target;
    enum curve_span span;
};

/* What the page asks for, a few times a second. page/types.d.ts describes it. */
json_t *view_json(const struct history *history, const struct view_choice *choice);

/* The latest metrics in Prometheus's text format. Release it with g_free. */
char *prometheus_text(const struct history *history);
