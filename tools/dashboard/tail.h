/* The latest rows of a float32 array of the stream. They need not be consecutive frames. */
#pragma once

#include "proto/subscriber.h"

struct tail {
    size_t capacity, max_columns; /* set by its owner */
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
