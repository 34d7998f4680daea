/* A histogram of delays, fine to 3%, that the real-time path can afford. */
#pragma once

#include "core/basics.h"

#define LATENCY_STEPS 16 /* to an octave */
#define LATENCY_BINS (40 * LATENCY_STEPS)

struct latency {
    uint64_t bins[LATENCY_BINS];
    uint64_t count;
    int64_t worst;
};

REALTIME void latency_add(struct latency *latency, int64_t nanoseconds);
/* In seconds; NAN if there is nothing yet. */
double latency_quantile(const struct latency *latency, double fraction);
