/* A second channel that rises when the drive's sequence starts, as a generator's sync output does.
 * Its levels are not known beforehand, so noise passes for edges until the first true one. */
#pragma once

#include <math.h>

#include "core/framing/store.h"

struct marker {
    float low, high;
    bool above;
    int64_t edge; /* the sample of the latest rise, or -1 */
};

#define MARKER_NEW ((struct marker){INFINITY, -INFINITY, true, -1})

/* Looks at `count` samples from number `from` of `samples`; the first is sample `first`. */
REALTIME static inline void marker_scan(struct marker *marker, const struct samples *samples,
                                        size_t from, size_t count, int64_t first)
{
    for (size_t i = 0; i < count; i++) {
        const float value = samples_value(samples->type, samples->marker, from + i);
        if (!isfinite(value))
            continue;
        const bool grows = value - marker->high > marker->high - marker->low;
        marker->low = value < marker->low ? value : marker->low;
        marker->high = value > marker->high ? value : marker->high;
        const bool above = value > (marker->low + marker->high) / 2;
        if (above && (grows || !marker->above))
            marker->edge = first + (int64_t)i;
        marker->above = above;
    }
}
