/* Finds a few hundred readings in a long sequence, such as a task's input, by normalised
 * correlation. The readings may have any gain and offset. */
#pragma once

#include <complex.h>

#include "core/tasks/task.h"

/* One input of a task, at any frame. */
struct input_tap {
    struct task *task;
    size_t input;
    struct block *rows;
    bool products; /* it gives each input times the one before */
};

void input_tap_init(struct input_tap *tap, struct task *task);
void input_tap_release(struct input_tap *tap);
/* Gives 0 where the task has no value. */
REALTIME void input_tap_read(struct input_tap *tap, int64_t first, size_t count, float *out);

struct locator {
    size_t size, span; /* of a transform, and the most positions that one covers */
    float *sequence;   /* the caller's, to fill before each search */
    float *signal, *fits;
    float complex *pattern, *work;
    struct kiss_fftr_state *forward, *inverse;
    size_t count;
    float memory;
};

struct location {
    int64_t position; /* of the first reading */
    double misfit;    /* the share of the readings' variance that the sequence does not explain */
    double beside;    /* the same, one position off */
    double cost;
    bool inverted;
};

#define NO_LOCATION ((struct location){.misfit = 1, .beside = 1, .cost = INFINITY})

struct location_query {
    int64_t first; /* the position of the first one to try */
    size_t positions;
    int64_t likeliest;   /* of places that fit equally, as in a periodic input, the nearest wins */
    double significance; /* a fit counts from this many times the mean one, */
    double outright;     /* or from this squared correlation */
    double tolerance;    /* misfits below this count as alike */
};

void locator_init(struct locator *locator, size_t max_readings);
void locator_release(struct locator *locator);

/* Takes the readings to look for. `memory` times the one before is taken from each, and likewise
 * in the sequence, which sharpens the peaks. */
REALTIME void locator_listen(struct locator *locator, const float *readings, size_t count,
                             float memory);

/* `sequence` must hold this many values, from the position before the first. */
static inline size_t locator_length(const struct locator *locator, size_t positions)
{
    return positions + locator->count + 2;
}

/* The squared correlation at each position, and at one more on either side. */
REALTIME const float *locator_fits(struct locator *locator, size_t positions);
/* Replaces `best` by any better peak. */
REALTIME void locator_try(struct locator *locator, const struct location_query *query,
                          struct location *best);
/* Whether the place beats its neighbours so clearly that it is surely not one frame off. */
REALTIME bool location_is_sharp(const struct location *location, size_t independent_readings);
