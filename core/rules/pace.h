/* The schedule of a gradient rule's step. Every `every` frames:
 *
 *   step = floor + decay (step - floor) */
#pragma once

#include "core/rules/rule.h"

struct pace {
    double start, floor, decay;
    uint64_t every;
    uint64_t since_decay; /* frames */
    double left;          /* the part of start - floor that has not decayed yet */
};

/* Keeps its place in the schedule, unless the starting step is a new one; then it returns true. */
REALTIME bool pace_tune(struct pace *pace, const struct rule_settings *settings);
REALTIME void pace_restart(struct pace *pace);
REALTIME void pace_decay(struct pace *pace);
REALTIME bool pace_settled(const struct pace *pace);

static inline double pace_step(const struct pace *pace)
{
    return pace->floor + pace->left * (pace->start - pace->floor);
}

static inline uint64_t pace_frames_left(const struct pace *pace)
{
    return pace->every - pace->since_decay;
}

/* Takes no more frames than pace_frames_left(). Returns whether the step has just decayed. */
REALTIME static inline bool pace_advance(struct pace *pace, uint64_t frames)
{
    pace->since_decay += frames;
    if (pace->since_decay < pace->every)
        return false;
    pace_decay(pace);
    return true;
}
