/* The samples that the framer still needs, in volts, by their number in the capture. */
#pragma once

#include "core/block.h"
#include "core/framing/framing_simd.h"
#include "core/framing/samples.h"

struct store {
    const struct framing_kernels *kernels;
    size_t capacity;
    size_t margin; /* this many finite values may be read on either side of what is held */
    float *values;
    uint8_t *marks; /* frame flags, for each value */

    int64_t base;       /* the number of values[0] */
    int64_t start, end; /* of the stretch that has had no break */
    int64_t marked_until;
};

void store_init(struct store *store, size_t capacity, size_t margin);
void store_release(struct store *store);

/* Empties it for a stretch that begins at sample `start`. */
REALTIME void store_restart(struct store *store, int64_t start);
REALTIME void store_discard_before(struct store *store, int64_t sample);
/* Takes up to `count` samples from number `from` of `samples`, and returns how many fitted. */
REALTIME size_t store_append(struct store *store, const struct samples *samples, size_t from,
                             size_t count);
/* The stretch is over: makes the margin after it zero. */
REALTIME void store_seal(struct store *store);
/* The marks of the samples from `from` up to `to`, together. */
REALTIME uint8_t store_marks(const struct store *store, int64_t from, int64_t to);

/* Adds the samples that follow those in `trace`, up to sample `to`, as far as they fit. */
REALTIME void store_copy(const struct store *store, int64_t to, struct trace *trace);

static inline const float *store_at(const struct store *store, int64_t sample)
{
    return store->values + (sample - store->base);
}

static inline float samples_value(enum sample_type type, const void *values, size_t index)
{
    return type == SAMPLE_INT16 ? ((const int16_t *)values)[index] : ((const float *)values)[index];
}
