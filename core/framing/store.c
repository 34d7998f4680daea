#include "core/framing/store.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/block.h"
#include "core/memory.h"

void store_init(struct store *store, size_t channels, bool marker, size_t capacity, size_t margin)
{
    const size_t size = capacity + 2 * margin + ROW_ALIGNMENT;
    *store = (struct store){
        .kernels = SIMD_PICK(framing_kernels),
        .capacity = capacity + margin + ROW_ALIGNMENT,
        .margin = margin,
        .channels = channels,
        .photodiodes = channels,
        .marks = NEW_ARRAY(uint8_t, size),
        .base = -(int64_t)margin,
        .marked_until = INT64_MIN,
    };
    for (size_t i = 0; i < channels + marker; i++)
        store->values[i] = NEW_ARRAY(float, size);
}

void store_release(struct store *store)
{
    for (size_t i = 0; i <= store->channels; i++)
        free(store->values[i]);
    free(store->marks);
}

void store_restart(struct store *store, int64_t start)
{
    if (store->marked_until > store->base)
        memset(store->marks, 0, (size_t)(store->marked_until - store->base));
    for (size_t i = 0; i <= store->channels && store->values[i]; i++)
        memset(store->values[i], 0, store->margin * sizeof(float));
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
    for (size_t i = 0; i <= store->channels && store->values[i]; i++)
        memmove(store->values[i], store->values[i] + dropped, kept * sizeof(float));
    if (store->marked_until > store->base) {
        memmove(store->marks, store->marks + dropped, kept);
        memset(store->marks + kept, 0, dropped);
    }
    store->base = base;
    if (store->marked_until <= base)
        store->marked_until = INT64_MIN;
}

static void mark(struct store *store, size_t channel, const struct samples *samples,
                 const void *values, size_t count)
{
    const size_t at = (size_t)(store->end - store->base);
    float *volts = store->values[channel] + at;
    for (size_t i = 0; i < count; i++) {
        const float value = samples->type == SAMPLE_INT16 ? (float)((const int16_t *)values)[i]
                                                          : ((const float *)values)[i];
        uint8_t marks = samples->stale ? FRAME_STALE : 0;
        if (!(fabsf(value) < LARGEST_READING)) {
            marks |= FRAME_INVALID;
            volts[i] = *(volts + i - 1);
        } else if (channel < store->photodiodes &&
                   (value <= samples->clip_low || value >= samples->clip_high)) {
            marks |= FRAME_CLIPPED;
        }
        if (channel < store->channels) /* the marker is no measurement */
            store->marks[at + i] |= marks;
    }
    store->marked_until = store->end + (int64_t)count;
}

static void convert(struct store *store, size_t channel, const struct samples *samples,
                    const char *values, size_t from, size_t count)
{
    const struct conversion conversion = {
        (float)samples->scale,
        (float)samples->offset,
        fmaxf(samples->clip_low, -LARGEST_READING),
        fminf(samples->clip_high, LARGEST_READING),
    };
    float *out = store->values[channel] + (store->end - store->base);
    const bool int16 = samples->type == SAMPLE_INT16;
    const void *first = values + from * (int16 ? sizeof(int16_t) : sizeof(float));
    const bool within = int16 ? store->kernels->convert_int16(first, count, conversion, out)
                              : store->kernels->convert_float(first, count, conversion, out);
    if (!within || samples->stale)
        mark(store, channel, samples, first, count);
    /* A step up from zero would swamp a small signal on a large offset. */
    for (size_t i = 1; store->end == store->start && i <= store->margin; i++)
        *(out - i) = out[0];
}

size_t store_append(struct store *store, const struct samples *samples, size_t from, size_t count)
{
    count = min_count(count, store->capacity - (size_t)(store->end - store->base));
    for (size_t i = 0; count > 0 && i < store->channels; i++)
        convert(store, i, samples, i ? samples->others[i - 1] : samples->values, from, count);
    if (count > 0 && samples->marker && store->values[store->channels])
        convert(store, store->channels, samples, samples->marker, from, count);
    store->end += (int64_t)count;
    return count;
}

void store_seal(struct store *store)
{
    for (size_t i = 0; i < store->channels; i++)
        memset(store->values[i] + (store->end - store->base), 0, store->margin * sizeof(float));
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

double store_clipped(const struct store *store, int64_t from, int64_t to)
{
    const uint8_t *marks = store->marks + (from - store->base);
    size_t clipped = 0;
    for (int64_t i = 0; i < to - from; i++)
        clipped += (marks[i] & FRAME_CLIPPED) != 0;
    return (double)clipped / (double)(to - from);
}

void store_copy(const struct store *store, int64_t to, struct trace *trace)
{
    const int64_t from = (int64_t)(trace->first + trace->count);
    to = to < store->end ? to : store->end;
    if (from < store->base || to <= from)
        return;
    const size_t count = min_count((size_t)(to - from), trace->capacity - trace->count);
    memcpy(trace->samples + trace->count, store_at(store, 0, from), count * sizeof *trace->samples);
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
    aperture->start = end - width / aperture->node;
    aperture->end = end;

    struct taps *taps = &aperture->taps;
    const size_t phases = (size_t)1 << taps->phase_bits;
    taps->count = (size_t)ceil(width);
    for (size_t phase = 0; phase < phases; phase++)
        weigh(taps->weights + phase * taps->stride, taps->stride,
              1 - ((double)phase + 0.5) / (double)phases, width);
}
