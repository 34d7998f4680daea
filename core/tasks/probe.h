/* The input that `reservoir characterise` plays. A cycle is uniform noise, and then short streams
 * that all end alike: the states before that ending give the kernel rank, and those after it the
 * generalisation rank. The cycle repeats, which shows the consistency. */
#pragma once

#include "core/basics.h"

#define PROBE_STREAM_FRAMES 20
#define MIN_PROBE_CYCLE 20

struct probe_settings {
    uint64_t cycle;
    uint64_t inputs;
    uint64_t ending; /* frames that the streams share */
    double min, max;
};

/* Where in the cycle the streams begin: they take a fifth of it. */
static inline uint64_t probe_streams_start(const struct probe_settings *probe)
{
    return probe->cycle - probe->cycle / 5 / PROBE_STREAM_FRAMES * PROBE_STREAM_FRAMES;
}
