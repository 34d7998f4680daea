#include "core/framing/settling.h"

#include <math.h>

#define BINS 32
#define ENOUGH_SAMPLES 200000
#define MOVING 0.15 /* of the fastest movement */

/* In nodes. A readout undoes any fixed mixing of nodes, but not noise, so little is left out. */
#define MAX_LEFT_OUT 0.3
#define MARGIN 0.015 /* for the tracker's error */

/* How far the trace has moved in the `lag` samples before each place in the node. */
struct profile {
    int64_t lag;
    double movement[BINS]; /* from 0 to 1 */
    int fastest;
};

static void add_frame(const struct store *store, const struct timing *timing, int64_t lag,
                      double squares[BINS], double counts[BINS])
{
    const float *samples = store_at(store, timing->whole + 1);
    const double bins_per_sample = BINS / timing->node;
    for (int64_t i = 0; i < (int64_t)timing_frame(timing); i++) {
        const int64_t bin = (int64_t)(((double)i + 1 - timing->part) * bins_per_sample) % BINS;
        const double change = samples[i] - samples[i - lag];
        squares[bin] += change * change;
        counts[bin]++;
    }
}

/* False if there is no shape to go by: noise hides it, or the clocks are in step and the samples
 * miss some places. */
static bool measure(struct profile *profile, const struct store *store, struct timing timing,
                    size_t frames)
{
    const size_t every = 1 + (size_t)((double)frames * timing_frame(&timing) / ENOUGH_SAMPLES);
    double squares[BINS] = {0}, counts[BINS] = {0}, total = 0;
    profile->lag = (int64_t)ceil(timing.node / 16);
    for (size_t frame = 0; frame < frames; frame += every) {
        const struct timing at = timing_after(timing, (int64_t)frame);
        add_frame(store, &at, profile->lag, squares, counts);
        total += timing_frame(&at);
    }
    double least = INFINITY, most = 0;
    for (int bin = 0; bin < BINS; bin++) {
        if (counts[bin] < 0.2 * total / BINS)
            return false;
        squares[bin] /= counts[bin];
        least = fmin(least, squares[bin]);
        profile->fastest = squares[bin] > most ? bin : profile->fastest;
        most = fmax(most, squares[bin]);
    }
    if (!(most > 2 * least))
        return false;
    for (int bin = 0; bin < BINS; bin++)
        profile->movement[bin] = sqrt((squares[bin] - least) / (most - least));
    return true;
}

/* Where the movement dies down, going one way from its fastest; in nodes. */
static double calm_from(const struct profile *profile, int way)
{
    int bin = profile->fastest + BINS;
    while (profile->movement[(bin + way) % BINS] > MOVING)
        bin += way;
    const double above = profile->movement[bin % BINS];
    const double below = profile->movement[(bin + way) % BINS];
    return (bin - BINS + 0.5 + way * (above - MOVING) / (above - below)) / BINS;
}

void settling_choose(struct aperture *aperture, const struct store *store, struct timing timing,
                     size_t frames)
{
    struct profile profile = {0};
    if (timing.node < 1.5 || !measure(&profile, store, timing, frames)) {
        aperture_set(aperture, MAX_LEFT_OUT / 2, 1 - MAX_LEFT_OUT / 2);
        return;
    }
    const double lag = (double)profile.lag / timing.node;
    const double rising = calm_from(&profile, -1) - MOVING * lag / 2;
    const double settling = fmax(calm_from(&profile, 1) - lag - rising, 0);
    const double edge = rising - floor(rising + 0.7); /* the one that the tracker holds on to */
    aperture_set(aperture, edge + fmin(settling + 2 * MARGIN, MAX_LEFT_OUT), edge + 1 - MARGIN);
}
