/* A stretch of a raw trace, as the instrument delivered it. */
#pragma once

#include "core/basics.h"

#define MAX_TRACE_CHANNELS 16 /* photodiodes that are framed together */

enum sample_type {
    SAMPLE_FLOAT32,
    SAMPLE_INT16,
};

struct samples {
    enum sample_type type;
    size_t count;
    const void *values;
    const void *marker;        /* a second channel of the same type and length, or NULL */
    double scale, offset;      /* volts = value * scale + offset */
    float clip_low, clip_high; /* values at or past these are clipped; infinite if unknown */
    /* Samples known to be missing just before these; COUNT_UNSET after a break of unknown length.
     */
    uint64_t lost;
    bool stale; /* taken before the latest change to the hardware */
    /* These begin a capture of its own: a file of many, or a segment of an oscilloscope. No call
     * returns samples of two segments. */
    bool segment;
    /* A segment is *placed* if the source played it, and it holds no more than one burst. Then this
     * is its first frame of the task, and by how many samples it starts later than the first did.
     */
    uint64_t position;
    double lateness;
    /* The photodiodes after the first, each like `values`. The source's shape.nodes counts all. */
    const void *others[MAX_TRACE_CHANNELS - 1];
};
