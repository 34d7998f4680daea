/* How long a generator that runs free stays near its teacher: the valid prediction time. */
#pragma once

#include "core/basics.h"

/* Of the starts so far, in frames. */
struct forecast {
    uint64_t starts;
    uint64_t unfinished; /* of those: still valid when they ended, so they count for too little */
    double sum, squares, min, max;
    double
        lyapunov; /* the series' largest exponent, for each frame; NAN if unknown or not chaotic */
};

REALTIME static inline void forecast_add(struct forecast *forecast, double frames, bool unfinished)
{
    forecast->min = forecast->starts && forecast->min < frames ? forecast->min : frames;
    forecast->max = forecast->max > frames ? forecast->max : frames;
    forecast->sum += frames;
    forecast->squares += frames * frames;
    forecast->starts++;
    forecast->unfinished += unfinished;
}
