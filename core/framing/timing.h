/* Where a frame lies in the capture, and where in the task. */
#pragma once

#include "core/basics.h"

struct timing {
    int64_t position; /* the task's frame; below 0 before the drive starts */
    int64_t whole;    /* the frame starts at sample whole + part: a double alone would lose */
    double part;      /* precision in a long run */
    double node;      /* samples */
    size_t nodes;
};

static inline double timing_frame(const struct timing *timing)
{
    return timing->node * (double)timing->nodes;
}

/* With few samples a node, an edge shows only when a sample is near it. So as the samples slide
 * across the nodes, a measured timing swings by up to this many nodes. */
static inline double timing_swing(double samples_per_node)
{
    return 1 / (samples_per_node * samples_per_node);
}

static inline void timing_shift(struct timing *timing, double samples)
{
    const double sum = timing->part + samples;
    const int64_t whole = (int64_t)sum - (sum < 0);
    timing->whole += whole;
    timing->part = sum - (double)whole;
}

static inline struct timing timing_after(struct timing timing, int64_t frames)
{
    timing.position += frames;
    timing_shift(&timing, (double)frames * timing_frame(&timing));
    return timing;
}

/* Samples from `sample` to the start of the frame. */
static inline double timing_since(const struct timing *timing, int64_t sample)
{
    return (double)(timing->whole - sample) + timing->part;
}

/* The first frame that starts at or after `samples` past `sample`. */
static inline struct timing timing_from(struct timing timing, int64_t sample, double samples)
{
    const double frames = (samples - timing_since(&timing, sample)) / timing_frame(&timing);
    const int64_t whole = (int64_t)frames;
    return timing_after(timing, whole + (frames > (double)whole));
}
