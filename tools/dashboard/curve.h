/* One readout's learning curve, in memory that does not grow however long the run. */
#pragma once

#include "core/readout/readout.h"

#define CURVE_POINTS 512

enum curve_span {
    SPAN_WHOLE,  /* every window, with neighbours pooled as the run grows */
    SPAN_FIRST,  /* the first windows, as they came */
    SPAN_LATEST, /* the latest, as they came */
    CURVE_SPANS,
};

/* It starts as all zeros. */
struct curve {
    struct window points[CURVE_SPANS][CURVE_POINTS]; /* the latest are a ring */
    uint64_t windows;
    size_t pools;
    int pool_bits; /* a pool takes the windows that end within one stretch of 2^this frames */
};

void curve_add(struct curve *curve, const struct window *window);
/* Says that windows before `next` were missed, so that no line passes for them. */
void curve_break(struct curve *curve, const struct window *next);
/* Oldest first; gives their number. */
size_t curve_read(const struct curve *curve, enum curve_span span, struct window out[CURVE_POINTS]);
