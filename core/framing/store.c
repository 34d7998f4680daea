#include "core/framing/store.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/block.h"
#include "core/memory.h"

void store_init(struct store *store, size_t capacity, size_t margin)
{
    *store = (struct store){
        .kernels = SIMD_PICK(framing_kernels),
        .capacity = capacity + margin + ROW_ALIGNMENT,
        .margin = margin,
        .values = NEW_ARRAY(float, capacity + 2 * margin + ROW_ALIGNMENT),
        .marks = NEW_ARRAY(uint8_t, capacity + 2 * margin + ROW_ALIGNMENT),
        .base = -(int64_t)margin,
        .marked_until = INT64_MIN,
    };
}

void store_release(struct store *store)
{
    free(store->values);
    free(store->marks);
}

void store_restart(struct store *store, int64_t start)
{
    if (store->marked_until > store->base)
        memset(store->marks, 0, (size_t)(store->marked_until - store->base));
    memset(store->values, 0, store->margin * sizeof *store->values);
    store->base = start - (int64_t)store->margin;
    store->start = store->end = start;
    store->marked_until = INT64_MIN;
}

void store_discard_before(struct store *store, int64_t sample)
{
    int64_t base = (sample < store->end ? sample : store->end) - (int64_t)store->margin;
    base -= (base - store->end) & (ROW_ALIGNMENT - 1); /* so that the next samples land aligned */
    if (base <= store->base)
        return;
    const size_t dropped = (size_t)(base - store->base), kept = (size_t)(store->end - base);
    memmove(store->values, store->values + dropped, kept * sizeof *store->values);
    if (store->marked_until > store->base) {
        memmove(store->marks, store->marks + dropped, kept);
        memset(store->marks + kept, 0, dropped);
    }
    store->base = base;
}

static void mark(struct store *store, const struct samples *samples, size_t from, size_t count)
{
    const size_t at = (size_t)(store->end - store->base);
    for (size_t i = 0; i < count; i++) {
        const float value = samples_value(samples->type, samples->values, from + i);
        uint8_t marks = samples->stale ? FRAME_STALE : 0;
        if (!(fabsf(value) < LARGEST_READING)) {
            marks |= FRAME_INVALID;
            store->values[at + i] = store->values[at + i - 1];
        } else if (value <= samples->clip_low || value >= samples->clip_high) {
            marks |= FRAME_CLIPPED;
        }
        store->marks[at + i] = marks;
    }
    store->marked_until = store->end + (int64_t)count;
}

size_t store_append(struct store *store, const struct samples *samples, size_t from, size_t count)
{
    const size_t held = (size_t)(store->end - store->base);
    count = min_count(count, store->capacity - held);
    const struct conversion conversion = {
        (float)samples->scale,
        (float)samples->offset,
        fmaxf(samples->clip_low, -LARGEST_READING),
        fminf(samples->clip_high, LARGEST_READING),
    };
    float *out = store->values + held;
    const bool within = samples->type == SAMPLE_INT16
                            ? store->kernels->convert_int16((const int16_t *)samples->values + from,
                                                            count, conversion, out)
                            : store->kernels->convert_float((const float *)samples->values + from,
                                                            count, conversion, out);
    if (!within || samples->stale)
        mark(store, samples, from, count);
    /* A step up from zero would swamp a small signal on a large offset. */
    for (size_t i = 1; count > 0 && store->end == store->start && i <= store->margin; i++)
        *(out - i) = out[0];
    store->end += (int64_t)count;
    return count;
}

void store_seal(struct store *store)
{
    memset(store->values + (store->end - store->base), 0, store->margin * sizeof *store->values);
}

uint8_t store_marks(const struct store *store, int64_t from, int64_t to)
{
    if (from >= store->marked_until)
        return 0;
    const uint8_t *marks = store->marks + (from - store->base);
    uint8_t all = 0;
    for (int64_t i = 0; i < to - from; i++)
        all |= marks[i];
    return all;
}

void store_copy(const struct store *store, int64_t to, struct trace *trace)
{
    const int64_t from = (int64_t)(trace->first + trace->count);
    to = to < store->end ? to : store->end;
    if (from < store->base || to <= from)
        return;
    const size_t count = min_count((size_t)(to - from), trace->capacity - trace->count);
    memcpy(trace->samples + trace->count, store_at(store, from), count * sizeof *trace->samples);
    trace->count += count;
}

#define PLACES_PER_NODE 256
#define NARROWEST 1.001 /* samples */

void aperture_init(struct aperture *aperture, double samples_per_node)
{
    const size_t stride = row_stride((size_t)samples_per_node + 2);
    const unsigned bits = stride == 16
                              ? NARROW_PHASE_BITS
                              : (unsigned)fmax(1, ceil(log2(PLACES_PER_NODE / samples_per_node)));
    *aperture = (struct aperture){
        .node = samples_per_node,
        .taps = {.stride = stride, .phase_bits = bits, .weights = NEW_ARRAY(float, stride << bits)},
    };
    aperture_set(aperture, -0.5 / samples_per_node, 1 + 0.5 / samples_per_node);
}

void aperture_release(struct aperture *aperture)
{
    free(aperture->taps.weights);
}

/* The first sample is `first` samples inside an aperture that is `width` samples wide. */
static void weigh(float *weights, size_t count, double first, double width)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const double inside = fmin(first + (double)i, width - first - (double)i);
        weights[i] = (float)fmax(0, fmin(inside, fmin(1, width - 1)));
        sum += weights[i];
    }
    for (size_t i = 0; i < count; i++)
        weights[i] = (float)(weights[i] / sum);
}

void aperture_set(struct aperture *aperture, double start, double end)
{
    const double width = fmax((end - start) * aperture->node, NARROWEST);
    aperture->start = (start + end - width / aperture->node) / 2;
    aperture->end = aperture->start + width / aperture->node;

    struct taps *taps = &aperture->taps;
    const size_t phases = (size_t)1 << taps->phase_bits;
    taps->count = (size_t)ceil(width);
    for (size_t phase = 0; phase < phases; phase++)
        weigh(taps->weights + phase * taps->stride, taps->stride,
              1 - ((double)phase + 0.5) / (double)phases, width);
}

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
