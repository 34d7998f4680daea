/* What a reservoir can compute, whatever its source: `reservoir characterise`, and what searches
 * evaluate. */
#pragma once

#include "core/capacity/capacity.h"
#include "daemon/engine/experiment.h"

/* A search tunes on one half of a measurement, and tests on the other. */
enum record_part {
    WHOLE_RECORD,
    FIRST_HALF,
    SECOND_HALF,
};

/* All zeros asks for what the configuration says, on the calling thread. */
struct characterise_request {
    unsigned threads; /* it changes no result */
    enum record_part part;
    bool provenance;
    const _Atomic bool *stop; /* once it is true, this fails */
    struct event_sink events;
};

/* The object that `reservoir characterise --json` prints. Any number of threads may call it at
 * once. */
json_t *characterise(const struct config *config, const struct characterise_request *request,
                     struct error *error);

/* For findings.c. A pointer is NULL where there is nothing to say. */
struct findings {
    struct record record;
    struct progress progress;
    bool cut_short;                     /* the source had more frames than memory is spent on */
    const struct probe_settings *probe; /* that drove the reservoir */
    struct choice *choice;
    struct states *states;
    struct stream_ranks streams;
    struct input *input;
    struct capacity *capacity;
    size_t degree;
};

json_t *findings_json(const struct findings *findings);
