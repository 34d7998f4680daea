/* Finds a few hundred readings of the input in the task's sequence, by normalised correlation. */
#pragma once

#include <complex.h>

#include "core/basics.h"
#include "core/framing/demodulator.h"

/* Real Fourier transforms of one size, with their buffers. */

struct spectrum {
    size_t size, bins;
    float *signal;              /* [size] */
    float complex *kept, *work; /* [bins] */
    struct kiss_fftr_state *forward, *inverse;
};

/* The size is at least `size`. */
void spectrum_init(struct spectrum *spectrum, size_t size);
void spectrum_release(struct spectrum *spectrum);

/* Transforms the first `count` values of `signal`, padded with zeros, into `kept` or `work`. */
REALTIME void spectrum_take(struct spectrum *spectrum, size_t count, float complex *into);
/* Makes `signal` the circular correlation of what is in `work` with what is in `kept`:
 * signal[lag] = sum over i of work's[i + lag] kept's[i]. */
REALTIME void spectrum_correlate(struct spectrum *spectrum);

#define LOCATOR_BLOCK 3584 /* positions that one transform covers */
#define LOCATOR_HINTS 3

/* What decides between places that fit equally, as with a periodic input. */
struct hints {
    int64_t positions[LOCATOR_HINTS]; /* likely ones, for the first reading */
    bool ranked;                      /* the first is much likelier than the others */
    int polarity;                     /* 1 or -1 as it was before, or 0 */
};

struct location {
    int64_t position;  /* of the first reading */
    double mismatch;   /* the share of the readings' variance that the task does not explain */
    double cost;       /* the same, as a logarithm, and with a penalty for an unlikely place */
    size_t candidates; /* how many places fit well enough; 0 if none does */
};

struct locator {
    struct spectrum spectrum;
    float *inputs, *fits;
    size_t count;
    float memory; /* the share of each reading and input that is taken from the next */
    struct hints hints;
    struct location best;
};

/* Writes where the blocks that cover the hints begin, and returns how many there are. */
REALTIME size_t hints_blocks(const struct hints *hints, int64_t firsts[LOCATOR_HINTS]);

void locator_init(struct locator *locator, size_t max_readings);
void locator_release(struct locator *locator);

/* Takes the readings to look for, less `memory` times the one before each. */
REALTIME void locator_listen(struct locator *locator, const float *readings, size_t count,
                             float memory);
/* The squared correlation at each position from `first`, and at one more on either side. */
REALTIME const float *locator_fits(struct locator *locator, struct demodulator *demod,
                                   int64_t first, size_t positions);

static inline bool locator_is_peak(const float *fit)
{
    return fit[0] >= fit[-1] && fit[0] >= fit[1];
}

/* Listens to whitened readings, and forgets `best`. */
REALTIME void locator_start(struct locator *locator, const float *readings, size_t count,
                            const struct hints *hints);
/* Updates `best` with the positions from `first`, of which there are at most LOCATOR_BLOCK. */
REALTIME void locator_try(struct locator *locator, struct demodulator *demod, int64_t first,
                          size_t positions);
/* Whether just one place fits, and the input is too irregular for another to do so. */
REALTIME bool locator_unrivalled(const struct locator *locator);
