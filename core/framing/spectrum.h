/* Real Fourier transforms of one size, with their buffers. */
#pragma once

#include <complex.h>

#include "core/basics.h"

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
