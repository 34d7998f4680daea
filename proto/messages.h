/* What the publishers send; docs/protocol.md is the specification. */
#pragma once

#include "proto/arrays.h"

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
