#include "core/framing/settling.h"

#include <math.h>

#define BINS 32
#define ENOUGH_SAMPLES 200000
#define MAX_UNREST 0.35 /* any more, and noise hides where the movement begins */
#define BLIND_LATE_SHARE 0.3
#define MOVING 0.15 /* of the fastest movement */

/* In nodes. A readout undoes any fixed mixing of nodes, but not noise, so little is left out. */
#define MAX_LEFT_OUT 0.3
#define MARGIN 0.015 /* for the tracker's error */

/* How far the trace has moved in the `lag` samples before each place in the node. */
struct profile {
    int64_t lag;
    double movement[BINS]; /* from 0 to 1 */
    int fastest;
    double unrest; /* the least movement over the most: noise, or a node that never settles */
    bool whole;    /* false if the clocks are in step, so that the samples miss some places */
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

static void measure(struct profile *profile, const struct store *store, struct timing timing,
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
    profile->whole = true;
    for (int bin = 0; bin < BINS; bin++) {
        if (counts[bin] < 0.2 * total / BINS) {
            profile->whole = false;
            continue;
        }
        squares[bin] /= counts[bin];
        least = fmin(least, squares[bin]);
        profile->fastest = squares[bin] > most ? bin : profile->fastest;
        most = fmax(most, squares[bin]);
    }
    profile->unrest = most > 0 ? sqrt(least / most) : 1;
    for (int bin = 0; profile->whole && most > least && bin < BINS; bin++)
        profile->movement[bin] = sqrt((squares[bin] - least) / (most - least));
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
    measure(&profile, store, timing, frames);
    const bool sparse = timing.node < 1.75; /* then even a clean trace moves between most samples */
    const double most_left_out = MAX_LEFT_OUT * (sparse ? 1 : fmax(0.1, 1 - 2 * profile.unrest));
    if (sparse || !profile.whole || profile.unrest > MAX_UNREST) {
        /* With no shape to go by, it keeps clear of where the tracker puts the edges. */
        aperture_set(aperture, (1 - BLIND_LATE_SHARE) * most_left_out,
                     1 - BLIND_LATE_SHARE * most_left_out);
        return;
    }
    const double lag = (double)profile.lag / timing.node;
    const double rising = calm_from(&profile, -1) - MOVING * lag / 2;
    const double settling = fmax(calm_from(&profile, 1) - lag - rising, 0);
    const double edge = rising - floor(rising + 0.7); /* the one that the tracker holds on to */
    aperture_set(aperture, edge + fmin(settling + 2 * MARGIN, most_left_out), edge + 1 - MARGIN);
}
