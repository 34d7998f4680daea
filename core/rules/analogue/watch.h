/* Notices an output that goes flat while the states do not, when no trainer is looking at it. */
#pragma once

#include "core/basics.h"

/* How much a signal moves from frame to frame, as a sum of squares over a window. */
struct movement {
    double previous, sum, usual;
};

/* Plain data; all zeros is a fresh one. */
struct watch {
    struct movement output, states;
    size_t frames, node; /* one node a frame, in turn, stands for the states */
    bool flat;           /* in the latest window */
};

REALTIME void watch_frame(struct watch *watch, const float *states, size_t nodes, float output);
