#include <math.h>

#include "core/framing/framer_state.h"

#define CLIPPING_MEMORY 1024 /* frames */

void cutter_init(struct framer *framer)
{
    framer->cutter.until_reading = 1;
    framer->cutter.changed_until = INT64_MIN;
    aperture_init(&framer->cutter.aperture, framer->gauge.nominal);
}

void cutter_move(struct framer *framer, struct timing timing)
{
    struct cutter *cutter = &framer->cutter;
    /* A drive that paused or started again is behind, but frame numbers never go back. */
    if (timing.position < cutter->timing.position)
        cutter->offset = timing.position - (int64_t)next_frame(framer);
    cutter->timing = timing;
    float inputs[HISTORY];
    gauge_inputs(&framer->gauge, timing.position - HISTORY, HISTORY, inputs);
    history_load(cutter->history, inputs + HISTORY - 1);
}

/* The first sample past `nodes` nodes from the start of the frame. */
static int64_t sample_after(const struct timing *timing, double nodes)
{
    return timing->whole + (int64_t)(timing->part + nodes * timing->node) + 1;
}

int64_t cutter_need(const struct framer *framer)
{
    const struct cutter *cutter = &framer->cutter;
    const double averaged = cutter->aperture.end, measured = framer->gauge.whole_node.end;
    const double end = averaged > measured ? averaged : measured;
    return sample_after(&cutter->timing, (double)cutter->timing.nodes - 1 + end) + 1;
}

bool cutter_has_frame(const struct framer *framer)
{
    const struct cutter *cutter = &framer->cutter;
    const double nodes = (double)cutter->timing.nodes - 1 + cutter->aperture.end;
    return sample_after(&cutter->timing, nodes) <= framer->gauge.store.end;
}

/* Takes from the task as many frames as the samples at hand will surely make. */
static void fill_rows(struct framer *framer, struct block *block, size_t limit)
{
    struct cutter *cutter = &framer->cutter;
    const size_t row = block->count;
    size_t count = 1;
    if (framer->lock.state == LOCKED) {
        const size_t fed = framer->gap ? 0 : framer->fed.count - framer->taken;
        const double samples = (double)fed - timing_since(&cutter->timing, framer->gauge.store.end);
        count = (size_t)fmax(1, samples / timing_frame(&cutter->timing) - 1);
    }
    const uint64_t position = (uint64_t)cutter->timing.position;
    count = min_count(min_count(count, limit - row), framer->task->length - position);
    task_fill(framer->task, position, count, block->inputs + row * block->shape.inputs,
              block->targets + row * block->shape.targets, block->flags + row);
    cutter->filled = row + count;
}

static void copy_trace(const struct framer *framer, struct block *block)
{
    const struct cutter *cutter = &framer->cutter;
    const struct store *store = &framer->gauge.store;
    struct trace *trace = &block->trace;
    if (block->count == 0) {
        const int64_t first =
            cutter->timing.whole > store->start ? cutter->timing.whole : store->start;
        trace->first = (uint64_t)first;
        trace->frame_start = timing_since(&cutter->timing, first);
        trace->samples_per_node = cutter->timing.node;
        trace->window_start = cutter->aperture.start;
        trace->window_end = cutter->aperture.end;
    }
    store_copy(store, timing_after(cutter->timing, 1).whole, trace);
}

static void count_clipping(struct framer *framer, bool clipped)
{
    struct framer_status *status = &framer->status;
    if (!clipped && status->clipping == 0)
        return;
    status->clipping += (clipped - status->clipping) / CLIPPING_MEMORY;
    if (status->clipping < 1e-6) {
        status->clipping = 0;
        framer->cutter.clipping_reported = false;
    } else if (!framer->cutter.clipping_reported) {
        framer->cutter.clipping_reported = true;
        event_raise(framer->events, EVENT_WARNING, "clipping", next_frame(framer),
                    "the ADC is clipping, and clipped frames are not used; lower the signal or "
                    "widen the range");
    }
}

/* Frames until the next reading. A fixed step could keep meeting the same part of a periodic input.
 * Long frames leave the clock more time to wander, so each of those is read. */
static size_t next_interval(struct framer *framer)
{
    framer->cutter.dice = framer->cutter.dice * 1664525 + 1013904223;
    return framer->gauge.nodes > 500 ? 1 : 3 + (framer->cutter.dice >> 30);
}

/* Measures the clock on some frames. Returns why the lock is lost, or NULL. */
static const char *track(struct framer *framer, float reading)
{
    struct cutter *cutter = &framer->cutter;
    struct gauge *gauge = &framer->gauge;
    if (--cutter->until_reading > 0)
        return NULL;
    cutter->until_reading = next_interval(framer);
    const bool inside = timing_since(&cutter->timing, gauge->store.start) > gauge->nominal + 1 &&
                        cutter_need(framer) <= gauge->store.end;
    if (!inside)
        return NULL;
    watch_learn(&cutter->watch, cutter->history, reading);
    timing_error_add(&cutter->tracker.moments, gauge, &cutter->timing, cutter->history);
    if (++cutter->readings < TRACKER_READINGS)
        return NULL;
    const size_t frames = (size_t)(cutter->timing.position - cutter->corrected_at);
    cutter->readings = 0;
    cutter->corrected_at = cutter->timing.position;
    if (!watch_refit(&cutter->watch))
        return "the response has faded into the noise";
    if (!tracker_correct(&cutter->tracker, &cutter->timing, frames))
        return "the nodes have jumped, as when a few samples are lost";
    if (fabs(cutter->timing.node / gauge->nominal - 1) > MAX_TRACKED_ERROR)
        return "the clocks have drifted too far apart";
    return NULL;
}

/* Returns the flags that the frame earns, and sets *lost if the lock ends with it. */
static uint8_t check(struct framer *framer, float reading, uint8_t marks, const char **lost)
{
    struct cutter *cutter = &framer->cutter;
    if (framer->lock.state != LOCKED || cutter->timing.position < cutter->good_from)
        return FRAME_UNLOCKED;
    const int64_t start = cutter->timing.whole;
    const bool changed =
        start < cutter->changed_until && cutter_need(framer) > cutter->changed_from;
    if (changed || marks & FRAME_STALE)
        watch_restart(&cutter->watch, &framer->gauge);
    if (marks & (FRAME_STALE | FRAME_INVALID))
        return 0;

    switch (watch_judge(&cutter->watch, cutter->history, reading)) {
    case VERDICT_ALIGNED:
        *lost = track(framer, reading);
        break;
    case VERDICT_WILD:
        return FRAME_UNLOCKED;
    case VERDICT_SLIPPED:
        *lost = "the trace no longer follows the drive, as when samples or the light are lost";
        break;
    }
    return *lost ? FRAME_UNLOCKED | FRAME_SLIP : 0;
}

void cutter_cut(struct framer *framer, struct block *block, size_t limit)
{
    struct cutter *cutter = &framer->cutter;
    const struct store *store = &framer->gauge.store;
    const size_t row = block->count, nodes = cutter->timing.nodes;
    if (row >= cutter->filled)
        fill_rows(framer, block, limit);
    if (block->trace.wanted)
        copy_trace(framer, block);
    float *states = block->states + row * block->stride;
    const float reading = aperture_apply(&cutter->aperture, store, &cutter->timing, 0, nodes,
                                         framer->gauge.probe, states);
    const float input = block->inputs[row * block->shape.inputs + framer->gauge.input];
    history_push(cutter->history, isfinite(input) ? input : 0);

    const int64_t first = sample_after(&cutter->timing, cutter->aperture.start + 1) -
                          (int64_t)cutter->timing.node - 1;
    const int64_t end = sample_after(&cutter->timing, (double)nodes - 1 + cutter->aperture.end);
    const uint8_t marks = store_marks(store, first, end);
    const char *lost = NULL;
    block->flags[row] |= marks | check(framer, reading, marks, &lost);
    count_clipping(framer, marks & FRAME_CLIPPED);
    block->count++;
    cutter->timing = timing_after(cutter->timing, 1);
    if (lost)
        lock_lose(framer, lost);
}
