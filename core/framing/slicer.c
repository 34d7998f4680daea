#include <math.h>

#include "core/framing/framer_state.h"

#define CLIPPING_MEMORY 1024 /* frames */

void slicer_init(struct framer *framer)
{
    framer->slicer.until_reading = 1;
    framer->slicer.changed_until = INT64_MIN;
    aperture_init(&framer->slicer.aperture, framer->demod.nominal);
}

void slicer_move(struct framer *framer, struct timing timing)
{
    struct slicer *slicer = &framer->slicer;
    /* A drive that paused or started again is behind, but frame numbers never go back. */
    if (timing.position < slicer->timing.position)
        slicer->offset = timing.position - (int64_t)next_frame(framer);
    slicer->timing = timing;
    float inputs[HISTORY];
    demodulator_inputs(&framer->demod, timing.position - HISTORY, HISTORY, inputs);
    history_load(slicer->history, inputs + HISTORY - 1);
}

/* The first sample past `nodes` nodes from the start of the frame. */
static int64_t sample_after(const struct timing *timing, double nodes)
{
    return timing->whole + (int64_t)(timing->part + nodes * timing->node) + 1;
}

int64_t slicer_need(const struct framer *framer)
{
    const struct slicer *slicer = &framer->slicer;
    const double averaged = slicer->aperture.end, measured = framer->demod.whole_node.end;
    const double end = averaged > measured ? averaged : measured;
    return sample_after(&slicer->timing, (double)slicer->timing.nodes - 1 + end) + 1;
}

bool slicer_has_frame(const struct framer *framer)
{
    const struct slicer *slicer = &framer->slicer;
    const double nodes = (double)slicer->timing.nodes - 1 + slicer->aperture.end;
    return sample_after(&slicer->timing, nodes) <= framer->demod.store.end;
}

/* Takes from the task as many frames as the samples at hand will surely make. */
static void fill_rows(struct framer *framer, struct block *block, size_t limit)
{
    struct slicer *slicer = &framer->slicer;
    const size_t row = block->count;
    size_t count = 1;
    if (framer->lock.state == LOCKED) {
        const size_t fed = framer->gap ? 0 : framer->fed.count - framer->taken;
        const double samples = (double)fed - timing_since(&slicer->timing, framer->demod.store.end);
        count = (size_t)fmax(1, samples / timing_frame(&slicer->timing) - 1);
    }
    const uint64_t position = (uint64_t)slicer->timing.position;
    count = min_count(min_count(count, limit - row), framer->task->length - position);
    task_fill(framer->task, position, count, block->inputs + row * block->shape.inputs,
              block->targets + row * block->shape.targets, block->flags + row);
    slicer->filled = row + count;
}

static void copy_trace(const struct framer *framer, struct block *block)
{
    const struct slicer *slicer = &framer->slicer;
    const struct store *store = &framer->demod.store;
    struct trace *trace = &block->trace;
    if (block->count == 0) {
        const int64_t first =
            slicer->timing.whole > store->start ? slicer->timing.whole : store->start;
        trace->first = (uint64_t)first;
        trace->frame_start = timing_since(&slicer->timing, first);
        trace->samples_per_node = slicer->timing.node;
        trace->window_start = slicer->aperture.start;
        trace->window_end = slicer->aperture.end;
    }
    store_copy(store, timing_after(slicer->timing, 1).whole, trace);
}

static void count_clipping(struct framer *framer, bool clipped)
{
    struct framer_status *status = &framer->status;
    if (!clipped && status->clipping == 0)
        return;
    status->clipping += (clipped - status->clipping) / CLIPPING_MEMORY;
    if (status->clipping < 1e-6) {
        status->clipping = 0;
        framer->slicer.clipping_reported = false;
    } else if (!framer->slicer.clipping_reported) {
        framer->slicer.clipping_reported = true;
        event_raise(framer->events, EVENT_WARNING, "clipping", next_frame(framer),
                    "the ADC is clipping, and clipped frames are not used; lower the signal or "
                    "widen the range");
    }
}

/* Frames until the next reading. A fixed step could keep meeting the same part of a periodic input.
 * Long frames leave the clock more time to wander, so each of those is read. */
static size_t next_interval(struct framer *framer)
{
    framer->slicer.dice = framer->slicer.dice * 1664525 + 1013904223;
    return framer->demod.nodes > 500 ? 1 : 3 + (framer->slicer.dice >> 30);
}

/* Measures the clock on some frames. Returns why the lock is lost, or NULL. */
static const char *track(struct framer *framer, float reading)
{
    struct slicer *slicer = &framer->slicer;
    struct demodulator *demod = &framer->demod;
    if (--slicer->until_reading > 0)
        return NULL;
    slicer->until_reading = next_interval(framer);
    const bool inside = timing_since(&slicer->timing, demod->store.start) > demod->nominal + 1 &&
                        slicer_need(framer) <= demod->store.end;
    if (!inside)
        return NULL;
    slip_detector_learn(&slicer->detector, slicer->history, reading);
    timing_error_add(&slicer->tracker.moments, demod, &slicer->timing, slicer->history);
    if (++slicer->readings < TRACKER_READINGS)
        return NULL;
    const size_t frames = (size_t)(slicer->timing.position - slicer->corrected_at);
    slicer->readings = 0;
    slicer->corrected_at = slicer->timing.position;
    if (!slip_detector_refit(&slicer->detector))
        return "the response has faded into the noise";
    if (!tracker_correct(&slicer->tracker, &slicer->timing, frames))
        return "the nodes have jumped, as when a few samples are lost";
    if (fabs(slicer->timing.node / demod->nominal - 1) > MAX_TRACKED_ERROR)
        return "the clocks have drifted too far apart";
    return NULL;
}

/* Returns the flags that the frame earns, and sets *lost if the lock ends with it. */
static uint8_t check(struct framer *framer, float reading, uint8_t marks, const char **lost)
{
    struct slicer *slicer = &framer->slicer;
    if (framer->lock.state != LOCKED || slicer->timing.position < slicer->good_from)
        return FRAME_UNLOCKED;
    const int64_t start = slicer->timing.whole;
    const bool changed =
        start < slicer->changed_until && slicer_need(framer) > slicer->changed_from;
    if (changed || marks & FRAME_STALE)
        slip_detector_restart(&slicer->detector, &framer->demod);
    if (marks & (FRAME_STALE | FRAME_INVALID))
        return 0;

    switch (slip_detector_judge(&slicer->detector, slicer->history, reading)) {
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

void slicer_cut(struct framer *framer, struct block *block, size_t limit)
{
    struct slicer *slicer = &framer->slicer;
    const struct store *store = &framer->demod.store;
    const size_t row = block->count, nodes = slicer->timing.nodes;
    if (row >= slicer->filled)
        fill_rows(framer, block, limit);
    if (block->trace.wanted)
        copy_trace(framer, block);
    float *states = block->states + row * block->stride;
    const float reading = aperture_apply(&slicer->aperture, store, &slicer->timing, 0, nodes,
                                         framer->demod.probe, states);
    const float input = block->inputs[row * block->shape.inputs + framer->demod.input];
    history_push(slicer->history, isfinite(input) ? input : 0);

    const int64_t first = sample_after(&slicer->timing, slicer->aperture.start + 1) -
                          (int64_t)slicer->timing.node - 1;
    const int64_t end = sample_after(&slicer->timing, (double)nodes - 1 + slicer->aperture.end);
    const uint8_t marks = store_marks(store, first, end);
    const char *lost = NULL;
    block->flags[row] |= marks | check(framer, reading, marks, &lost);
    count_clipping(framer, marks & FRAME_CLIPPED);
    block->count++;
    slicer->timing = timing_after(slicer->timing, 1);
    if (lost)
        lock_lose(framer, lost);
}
