/* The time series of a run, in memory that does not grow however long it lasts. */
#pragma once

#include "core/readout/readout.h"
#include "proto/subscriber.h"

#define CURVE_POINTS 512

enum curve_span {
    SPAN_WHOLE,  /* every window, with neighbours pooled as the run grows */
    SPAN_FIRST,  /* the first windows, as they came */
    SPAN_LATEST, /* the latest, as they came */
    CURVE_SPANS,
};

/* One readout's learning curve. It starts as all zeros. */
struct curve {
    struct window points[CURVE_SPANS][CURVE_POINTS]; /* the latest are a ring */
    uint64_t windows;
    size_t pools;
    int pool_bits; /* a pool takes the windows that end within one interval of 2^this frames */
};

void curve_add(struct curve *curve, const struct window *window);
/* Says that windows before `next` were missed, so that no line passes for them. */
void curve_break(struct curve *curve, const struct window *next);
/* Oldest first; gives their number. */
size_t curve_read(const struct curve *curve, enum curve_span span, struct window out[CURVE_POINTS]);

#define MAX_MARKS 512

/* Where things of one kind happened in a run. None is forgotten: when there are too many, the two
 * nearest become one interval. */
struct marks {
    size_t count;
    struct mark {
        double from, to; /* frames */
    } items[MAX_MARKS];
};

/* In the order of their frames, or nearly. */
void marks_add(struct marks *marks, double from, double to);

/* The latest rows of a float32 array of the stream. They need not be consecutive frames. */
struct tail {
    size_t max_rows, max_columns; /* set by its owner */
    size_t capacity;              /* fewer rows, if they are wide */
    size_t width;                 /* of the array, */
    size_t stride, columns;       /* of which evenly spaced columns are kept */
    uint64_t added;
    uint64_t *frames;
    float *values;
};

void tail_add(struct tail *tail, const struct message *message);
void tail_clear(struct tail *tail);

static inline size_t tail_length(const struct tail *tail)
{
    return min_count(tail->added, tail->capacity);
}

/* Row 0 is the oldest. */
uint64_t tail_frame(const struct tail *tail, size_t row);
const float *tail_row(const struct tail *tail, size_t row);
