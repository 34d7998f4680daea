/* The samples that the framer still needs, in volts, by their number in the capture; where frames
 * lie among them; and averages over parts of nodes. */
#pragma once

#include "core/block.h"
#include "core/framing/framing_simd.h"
#include "core/framing/samples.h"

struct store {
    const struct framing_kernels *kernels;
    size_t capacity;
    size_t margin; /* this many finite values may be read on either side of what is held */
    size_t channels;
    size_t photodiodes; /* the first channels; any other may reach the rails unflagged */
    float *values[MAX_TRACE_CHANNELS + 1]; /* the photodiodes, then any marker or NULL */
    uint8_t *marks;                        /* frame flags, for each sample */

    int64_t base;       /* the number of values[][0] */
    int64_t start, end; /* of the stretch that has had no break */
    int64_t marked_until;
};

void store_init(struct store *store, size_t channels, bool marker, size_t capacity, size_t margin);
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
/* The share of them that are clipped, in any channel. */
REALTIME double store_clipped(const struct store *store, int64_t from, int64_t to);

/* Adds the samples that follow those in `trace`, up to sample `to`, as far as they fit. */
REALTIME void store_copy(const struct store *store, int64_t to, struct trace *trace);

static inline const float *store_at(const struct store *store, size_t channel, int64_t sample)
{
    return store->values[channel] + (sample - store->base);
}

/* Where a frame lies in the capture, and where in the task. */
struct timing {
    int64_t position; /* the task's frame; below 0 before the drive starts */
    int64_t whole;    /* the frame starts at sample whole + part: a double alone would lose */
    double part;      /* precision in a long run */
    double node;      /* samples */
    size_t nodes;
};

static inline double timing_frame(const struct timing *timing)
{
    return timing->node * (double)timing->nodes;
}

static inline void timing_shift(struct timing *timing, double samples)
{
    const double sum = timing->part + samples;
    const int64_t whole = (int64_t)sum - (sum < 0);
    timing->whole += whole;
    timing->part = sum - (double)whole;
}

static inline struct timing timing_after(struct timing timing, int64_t frames)
{
    timing.position += frames;
    timing_shift(&timing, (double)frames * timing_frame(&timing));
    return timing;
}

/* Samples from `sample` to the start of the frame. */
static inline double timing_since(const struct timing *timing, int64_t sample)
{
    return (double)(timing->whole - sample) + timing->part;
}

/* The first frame that starts at or after `samples` past `sample`. */
static inline struct timing timing_from(struct timing timing, int64_t sample, double samples)
{
    const double frames = (samples - timing_since(&timing, sample)) / timing_frame(&timing);
    const int64_t whole = (int64_t)frames;
    return timing_after(timing, whole + (frames > (double)whole));
}

static inline struct timing timing_moved(struct timing timing, double nodes)
{
    timing_shift(&timing, nodes * timing.node);
    return timing;
}

/* The nodes by which `other` puts the same frame later. */
static inline double timing_lag(const struct timing *timing, const struct timing *other)
{
    const struct timing same = timing_after(*timing, other->position - timing->position);
    return (timing_since(other, same.whole) - same.part) / timing->node;
}

/* The part of each node that is averaged. Samples weigh nothing at its edges and fully from one
 * sample inside, so that the average moves smoothly as the samples slide across the nodes. */
struct aperture {
    double start, end; /* in nodes, from the start of the node */
    double node;       /* samples, nominally */
    struct taps taps;
};

/* It starts as the mean over one whole node, which is the widest that it can be. */
void aperture_init(struct aperture *aperture, double samples_per_node);
void aperture_release(struct aperture *aperture);

/* One that is narrower than a sample starts earlier, and picks the last sample before its end. */
REALTIME void aperture_set(struct aperture *aperture, double start, double end);

static inline uint64_t fixed_point(double samples)
{
    return (uint64_t)(int64_t)(samples * 0x1p32);
}

/* Averages at `count` places, `step` nodes apart, from `offset` nodes into the frame. Pads `out` to
 * APERTURE_GROUP, and returns its product with `probe`, if there is one. */
REALTIME static inline float aperture_apply(const struct aperture *aperture,
                                            const struct store *store, size_t channel,
                                            const struct timing *timing, double offset, double step,
                                            size_t count, const float *probe, float *out)
{
    const struct timing first = timing_moved(*timing, offset + aperture->start);
    return store->kernels->average(&aperture->taps, store_at(store, channel, first.whole),
                                   fixed_point(first.part), fixed_point(step * timing->node), count,
                                   probe, out);
}

/* The same at one place. */
REALTIME static inline float aperture_apply_one(const struct aperture *aperture,
                                                const struct store *store, size_t channel,
                                                const struct timing *timing, double offset)
{
    const double place = timing->part + (offset + aperture->start) * timing->node;
    return store->kernels->average_one(&aperture->taps, store_at(store, channel, timing->whole),
                                       (int64_t)fixed_point(place));
}
