/* The conversation with a bench's program, one call at a time; docs/bench.md is the specification.
 * It keeps the source's status and raises its events. */
#pragma once

#include <zmq.h>

#include "drivers/source.h"

#define MAX_CALL_VALUES (1 << 27) /* of a drive, and of its answer */

struct call {
    uint64_t first, frames; /* of the task */
    bool fresh;             /* it does not carry on from the call before */
    size_t rows, columns;   /* of the drive; samples have no columns */
    double rate;
    const char *attributes; /* as JSON */
    const float *weights;
    size_t weight_count;

    /* Of the answer. */
    size_t wanted_rows, fewest_rows, most_rows, wanted_columns;
    size_t outputs; /* measured, for each frame */
};

/* Whole and finite. */
struct answer {
    struct stored_rows rows; /* of float32 or float64 */
    const float *outputs;
    float clip_low, clip_high; /* infinite if it does not say */
};

enum link_news {
    LINK_SILENT,
    LINK_ANSWERED,
    LINK_FAILED, /* the call is void, and may be made again */
};

struct bench_link;

struct bench_link *link_open(const struct config *config, struct error *error);
/* Tells the program to park, and why if the run has failed. Either may be NULL. */
void link_close(struct bench_link *link, const char *failure);

/* Whether a program is waiting for a call. */
bool link_is_ready(const struct bench_link *link);
/* Room for the drive of the next call. */
float *link_draft(struct bench_link *link, size_t values);
void link_call(struct bench_link *link, const struct call *call);
/* Waits for a tenth of a second at most. An answer lasts until it listens again. */
enum link_news link_listen(struct bench_link *link, struct source *source,
                           const struct bench_config *config, struct answer *answer);
