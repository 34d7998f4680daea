/* The arrays that the stream socket and recordings carry. */
#pragma once

#include "core/readout/readout.h"

enum array_kind {
    ARRAY_STATES,
    ARRAY_INPUTS,
    ARRAY_TARGETS,
    ARRAY_MEASURED,
    ARRAY_FLAGS,
    ARRAY_SAMPLES,
    ARRAY_TIMING,
    /* Each readout has its own of the rest. */
    ARRAY_OUTPUTS,
    ARRAY_ALIGNED_TARGETS,
    ARRAY_WINDOWS,
    ARRAY_DECISIONS,
    ARRAY_KINDS,
};

#define FIRST_READOUT_ARRAY ARRAY_OUTPUTS

struct array_type {
    const char *name;
    char dtype[3]; /* as NumPy spells it, little-endian */
    size_t item_size;
};

extern const struct array_type array_types[ARRAY_KINDS];

/* A row of ARRAY_TIMING: where a frame lies among the samples. */
struct timing_row {
    double frame, first_sample, samples_per_node, window_start, window_end;
};

/* Rows of one array, wherever they lie. */
struct array_view {
    enum array_kind kind;
    uint64_t first; /* number of the first frame, or of the first sample */
    size_t rows, columns;
    const void *data;
    size_t stride; /* bytes from one row to the next */
};

/* One array of a block, or of a readout's result for it. It may have no rows. */
REALTIME struct array_view block_array(enum array_kind kind, const struct block *block,
                                       const struct readout_result *result,
                                       struct timing_row *scratch);

/* A block of samples alone has not been through the readouts. One with nothing ends the run. */
static inline bool block_has_results(const struct block *block)
{
    return block->count || !block->trace.count;
}

static inline size_t array_row_bytes(const struct array_view *view)
{
    return view->columns * array_types[view->kind].item_size;
}

/* Copies `rows` rows from row `first` on, leaving out the padding between them. */
REALTIME void array_pack(const struct array_view *view, size_t first, size_t rows, void *out);

/* What the publishers send; docs/protocol.md is the specification. */

#define PROTOCOL_VERSION 1

#define DEFAULT_TELEMETRY "tcp://127.0.0.1:9872"
#define DEFAULT_STREAM "tcp://127.0.0.1:9873"

/* A stream topic is FAMILY/ARRAY, or FAMILY/READOUT/ARRAY. */
enum stream_family {
    STREAM_BLOCK,   /* [topic][header][rows] */
    STREAM_PREVIEW, /* the same, but no more than an eye can follow */
    STREAM_BARE,    /* [topic][float32 items], as GNU Radio reads them */
    STREAM_FAMILIES,
};

struct stream_header {
    uint16_t version;
    char dtype[2];
    uint32_t generation;
    uint64_t seq;   /* counts this topic's messages */
    uint64_t first; /* as in struct array_view */
    uint32_t rows, columns;
};

_Static_assert(sizeof(struct stream_header) == 32, "the header has no padding");
