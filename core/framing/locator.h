/* Finds a few hundred readings of the input in the task's sequence, by normalised correlation. */
#pragma once

#include "core/framing/gauge.h"
#include "core/framing/spectrum.h"

#define LOCATOR_BLOCK 3584 /* positions that one transform covers */
#define LOCATOR_MAX_READINGS 511
#define LOCATOR_HINTS 3

/* What decides between places that fit equally, as with a periodic input. */
struct hints {
    int64_t positions[LOCATOR_HINTS]; /* likely ones, for the first reading */
    bool ranked;                      /* the first is much likelier than the others */
    int polarity;                     /* 1 or -1 as it was before, or 0 */
};

struct match {
    int64_t position; /* of the first reading */
    double mismatch;  /* the share of the readings' variance that the task does not explain */
    double cost;      /* the same, as a logarithm, and with a penalty for an unlikely place */
    size_t rivals;    /* how many places fit well enough; 0 if none does */
};

struct locator {
    struct spectrum spectrum;
    float *inputs, *fits;
    size_t count;
    float memory; /* the share of each reading and input that is taken from the next */
    struct hints hints;
    struct match best;
};

void locator_init(struct locator *locator);
void locator_release(struct locator *locator);

REALTIME void locator_start(struct locator *locator, const float *readings, size_t count,
                            const struct hints *hints);
/* Updates `best` with the positions from `first`, of which there are at most LOCATOR_BLOCK. */
REALTIME void locator_try(struct locator *locator, struct gauge *gauge, int64_t first,
                          size_t positions);
/* Whether just one place fits, and the input is too irregular for another to do so. */
REALTIME bool locator_unrivalled(const struct locator *locator);
