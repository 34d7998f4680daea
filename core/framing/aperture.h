/* The part of each node that is averaged. Samples weigh nothing at its edges and fully from one
 * sample inside, so that the average moves smoothly as the samples slide across the nodes. */
#pragma once

#include "core/framing/store.h"
#include "core/framing/timing.h"

struct aperture {
    double start, end; /* in nodes, from the start of the node */
    double node;       /* samples, nominally */
    struct taps taps;
};

/* It starts as the mean over one whole node, which is the widest that it can be. */
void aperture_init(struct aperture *aperture, double samples_per_node);
void aperture_release(struct aperture *aperture);

/* One that is narrower than a sample is widened, and picks the nearest sample. */
REALTIME void aperture_set(struct aperture *aperture, double start, double end);

/* Averages `count` nodes, from `offset` nodes into the frame. Pads `out` to APERTURE_GROUP, and
 * returns its product with `probe`, if there is one. */
REALTIME static inline float aperture_apply(const struct aperture *aperture,
                                            const struct store *store, const struct timing *timing,
                                            double offset, size_t count, const float *probe,
                                            float *out)
{
    const double one = 0x1p32;
    struct timing first = *timing;
    timing_shift(&first, (offset + aperture->start) * timing->node);
    return store->kernels->average(&aperture->taps, store_at(store, first.whole),
                                   (uint64_t)(int64_t)(first.part * one),
                                   (uint64_t)(int64_t)(timing->node * one), count, probe, out);
}
