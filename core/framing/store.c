#include "core/framing/store.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
