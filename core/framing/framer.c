#include <math.h>
#include <stdlib.h>

#include "core/framing/framer_state.h"
#include "core/memory.h"

#define PIECE 2048     /* samples taken in at a time: they stay in the nearest cache */
#define MAX_COAST 1024 /* frames of known loss across which the timing is trusted */
#define MAX_GAP (1e15) /* samples; a longer one counts as unknown */
#define MAX_APPETITE 1e6

struct framer *framer_new(const struct framer_settings *settings, const struct drive *drive,
                          struct task *task, struct task *scout)
{
    const double samples_per_node = settings->sample_rate / drive_node_rate(drive);
    struct framer *framer = NEW(struct framer);
    framer->settings = *settings;
    framer->task = task;
    framer->status.latency = NAN;
    demodulator_init(&framer->demod, drive, scout, samples_per_node);
    lock_init(framer);
    demodulator_make_room(&framer->demod, lock_capacity(framer) + PIECE);
    slicer_init(framer);
    return framer;
}

void framer_free(struct framer *framer)
{
    if (!framer)
        return;
    demodulator_release(&framer->demod);
    search_release(&framer->lock.search);
    ambiguity_release(&framer->lock.ambiguity);
    aperture_release(&framer->slicer.aperture);
    free(framer);
}

static void add_gap(struct framer *framer, uint64_t lost)
{
    const bool known = (double)lost + (double)framer->gap < MAX_GAP;
    framer->gap = known ? framer->gap + lost : COUNT_UNSET;
}

void framer_feed(struct framer *framer, const struct samples *samples)
{
    framer->fed = *samples;
    framer->taken = 0;
    add_gap(framer, samples->lost);
}

void framer_finish(struct framer *framer)
{
    framer->finished = true;
}

static bool is_locked(const struct framer *framer)
{
    return framer->lock.state == LOCKED;
}

/* Takes up to `count` of the samples that were fed, after dropping those no longer needed. */
static void take_in(struct framer *framer, size_t count)
{
    struct store *store = &framer->demod.store;
    const struct timing *next = &framer->slicer.timing;
    int64_t needed = is_locked(framer) ? INT64_MAX : lock_oldest(framer);
    if (framer->status.ever_locked && next->whole - (int64_t)next->node < needed)
        needed = next->whole - (int64_t)next->node;
    store_discard_before(store, needed);

    const int64_t first = store->end;
    count = min_count(count, framer->fed.count - framer->taken);
    count = store_append(store, &framer->fed, framer->taken, count);
    if (framer->fed.marker && !framer->status.ever_locked)
        marker_scan(&framer->lock.marker, &framer->fed, framer->taken, count, first);
    framer->taken += count;
}

static void cross_gap(struct framer *framer)
{
    struct store *store = &framer->demod.store;
    const uint64_t gap = framer->gap;
    framer->gap = 0;
    store_restart(store, store->end + (gap == COUNT_UNSET ? 0 : (int64_t)gap));
    framer->lock.from = store->start;
    if (!framer->status.ever_locked)
        return;
    const struct timing *timing = &framer->slicer.timing;
    const double lead = framer->slicer.aperture.start * timing->node;
    const bool passed = timing_since(timing, store->start) < -1 - lead;
    slicer_move(framer, passed ? timing_from(*timing, store->start, -1 - lead) : *timing);
    if (is_locked(framer) && (double)gap > MAX_COAST * nominal_frame(framer))
        lock_lose(framer, "the capture was interrupted");
}

/* While it searches, frames in the window are held back, since a lock would save them. */
static bool frame_comes_first(const struct framer *framer)
{
    if (is_locked(framer))
        return true;
    if (!framer->status.ever_locked)
        return false;
    return framer->settings.prompt ? slicer_need(framer) <= lock_need(framer)
                                   : framer->slicer.timing.whole < framer->lock.from;
}

enum step {
    STEP_CUT,
    STEP_AGAIN,
    STEP_HUNGRY,
    STEP_FINISHED,
};

/* No more samples will join those in the store, so it makes what it can of them. */
static enum step end_stretch(struct framer *framer)
{
    store_seal(&framer->demod.store);
    const bool has_frame = framer->status.ever_locked && slicer_has_frame(framer);
    if (has_frame && frame_comes_first(framer))
        return STEP_CUT;
    if (!is_locked(framer) && lock_step(framer))
        return STEP_AGAIN;
    if (has_frame)
        return STEP_CUT;
    if (framer->gap == 0)
        return STEP_FINISHED;
    cross_gap(framer);
    return STEP_AGAIN;
}

static enum step step(struct framer *framer)
{
    const bool frame = frame_comes_first(framer);
    const int64_t missing =
        (frame ? slicer_need(framer) : lock_need(framer)) - framer->demod.store.end;
    if (missing <= 0 && frame)
        return STEP_CUT;
    if (missing <= 0)
        lock_step(framer);
    else if (framer->gap > 0 || (framer->finished && framer->taken == framer->fed.count))
        return end_stretch(framer);
    else if (framer->taken < framer->fed.count)
        take_in(framer, is_locked(framer)
                            ? (size_t)missing < PIECE ? PIECE : round_up((size_t)missing, 32)
                            : (size_t)missing);
    else
        return STEP_HUNGRY;
    return STEP_AGAIN;
}

/* Whether the next frame may join the block: its number, position and samples follow on. */
static bool follows_on(const struct framer *framer, const struct block *block)
{
    return block->count == 0 || (next_frame(framer) == block->first + block->count &&
                                 framer->slicer.offset == framer->block_offset &&
                                 framer->demod.store.start == framer->block_stretch);
}

/* Before the first lock there are no frames, but the samples that the search has given up on show
 * what is wrong. Those that it still holds may yet come with frames. */
static bool show_passed_over(struct framer *framer, struct trace *trace)
{
    const struct store *store = &framer->demod.store;
    trace->first = (uint64_t)(framer->shown > store->start ? framer->shown : store->start);
    if (trace->wanted)
        store_copy(store, framer->lock.from, trace);
    framer->shown = trace->count ? (int64_t)(trace->first + trace->count) : framer->lock.from;
    return trace->count > 0;
}

enum framer_result framer_cut(struct framer *framer, struct block *block, size_t limit,
                              const struct event_sink *events)
{
    framer->events = events;
    framer->slicer.filled = 0;
    while (block->count < limit) {
        if (!framer->status.ever_locked && show_passed_over(framer, &block->trace))
            break;
        const enum step next = step(framer);
        if (next == STEP_HUNGRY)
            return FRAMER_HUNGRY;
        if (next == STEP_FINISHED)
            return FRAMER_FINISHED;
        if (next == STEP_AGAIN)
            continue;
        if ((uint64_t)framer->slicer.timing.position >= framer->task->length)
            return FRAMER_FINISHED;
        if (!follows_on(framer, block))
            break;
        if (block->count == 0) {
            block->first = next_frame(framer);
            framer->block_offset = framer->slicer.offset;
            framer->block_stretch = framer->demod.store.start;
        }
        slicer_cut(framer, block, limit);
    }
    return FRAMER_BLOCK_DONE;
}

size_t framer_appetite(const struct framer *framer, size_t frames)
{
    const int64_t end = framer->demod.store.end;
    double samples = (double)(lock_need(framer) - end);
    if (frame_comes_first(framer))
        samples = (double)(slicer_need(framer) - end) +
                  (double)(frames - 1) * timing_frame(&framer->slicer.timing);
    return (size_t)fmax(1, fmin(samples + 1, MAX_APPETITE));
}

void framer_follow(struct framer *framer, const struct framer *successor)
{
    if (framer->gap == 0 && framer->taken < framer->fed.count)
        take_in(framer, SIZE_MAX);
    add_gap(framer, framer->fed.count - framer->taken);
    framer->taken = framer->fed.count;
    framer->task = successor->task;
    demodulator_follow(&framer->demod, &successor->demod);
    struct slicer *slicer = &framer->slicer;
    if (slicer->timing.whole >= slicer->changed_until)
        slicer->changed_from = framer->demod.store.end;
    slicer->changed_until = framer->demod.store.end;
}

struct framer_status framer_status(const struct framer *framer)
{
    struct framer_status status = framer->status;
    const struct slicer *slicer = &framer->slicer;
    status.locked = is_locked(framer);
    status.samples = (uint64_t)framer->demod.store.end;
    status.ppm = status.ever_locked ? (slicer->timing.node / framer->demod.nominal - 1) * 1e6 : NAN;
    status.correlation = !status.locked             ? 0
                         : slicer->detector.trained ? slip_detector_correlation(&slicer->detector)
                                                    : NAN;
    return status;
}

uint64_t framer_position(const struct framer *framer, uint64_t frame)
{
    return frame + (uint64_t)framer->block_offset;
}

size_t framer_max_samples_per_frame(const struct framer *framer)
{
    return (size_t)(nominal_frame(framer) * (1 + MAX_TRACKED_ERROR) + framer->demod.nominal) + 2;
}
