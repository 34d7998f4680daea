#include <stdlib.h>
#include <string.h>

#include "core/framing/framer_state.h"
#include "core/memory.h"

#define PIECE 3072     /* samples taken in at a time: they stay in the nearest cache */
#define MAX_COAST 1024 /* frames of known loss across which the timing is trusted */
#define MAX_GAP (1e15) /* samples; a longer one counts as unknown */
#define MAX_APPETITE 1e6

static size_t state_count(const struct framer *framer)
{
    return framer->demod.nodes * framer->settings.channels * framer->settings.parts;
}

struct framer *framer_new(const struct framer_settings *settings, const struct drive *drive,
                          struct task *task, struct task *scout)
{
    struct framer *framer = NEW(struct framer);
    framer->settings = *settings;
    framer->drive = *drive;
    framer->drive.mask = framer->drive.twin = framer->drive.weights = NULL;
    framer->drive.bursts = bursts_copy(&drive->bursts);
    framer->task = task;
    framer->status.latency = NAN;
    struct demodulator *demod = &framer->demod;
    demodulator_init(demod, drive, scout, settings->sample_rate / drive_node_rate(drive));
    lock_init(framer);
    /* The last group of nodes runs past the frame, and the last vector past that. */
    store_init(&demod->store, settings->channels + settings->layer, settings->marker,
               lock_capacity(framer) + PIECE, (APERTURE_GROUP + 4) * demod->whole_node.taps.stride);
    demod->store.photodiodes = settings->channels;
    slicer_init(framer);
    trust_init(framer, drive);
    if (drive->repeats > 1)
        framer->repeats = repeats_new(state_count(framer), &framer->drive,
                                      has_placed_bursts(framer), settings->washout);
    return framer;
}

void framer_free(struct framer *framer)
{
    if (!framer)
        return;
    demodulator_release(&framer->demod);
    search_release(&framer->lock.search);
    response_meter_release(&framer->lock.meter);
    slicer_release(&framer->slicer);
    trust_release(&framer->trust);
    repeats_free(framer->repeats);
    free(framer->drive.bursts.starts);
    free(framer);
}

static void add_gap(struct framer *framer, uint64_t lost)
{
    const bool known = (double)lost + (double)framer->gap < MAX_GAP;
    framer->gap = known ? framer->gap + lost : COUNT_UNSET;
}

void framer_feed(struct framer *framer, const struct samples *samples)
{
    const bool opening = framer->demod.store.end == 0, due = framer->fed.segment;
    framer->fed = *samples;
    framer->fed.segment = !opening && (due || samples->segment);
    framer->taken = 0;
    if (!opening || samples->lost != COUNT_UNSET)
        add_gap(framer, samples->lost);
}

void framer_finish(struct framer *framer)
{
    framer->finished = true;
}

/* Takes up to `count` of the samples that were fed, after dropping those no longer needed. */
static void take_in(struct framer *framer, size_t count)
{
    const struct slicer *slicer = &framer->slicer;
    int64_t needed = framer->lock.locked ? INT64_MAX : lock_oldest(framer);
    if (framer->lock.locked || is_coasting(framer)) {
        const bool held = framer->tracing && slicer->head < slicer->queue->count;
        const struct timing *oldest = held ? slicer->timings + slicer->head : &slicer->timing;
        /* After a burst, the search for the next goes back by up to a frame. */
        const double behind = !has_bursts(framer) ? 2
                                                  : 10 + fmin(fmax(framer->lock.anchor_lag, 0),
                                                              (double)oldest->nodes);
        const int64_t first = oldest->whole - (int64_t)(behind * oldest->node) - 2;
        needed = first < needed ? first : needed;
    }
    store_discard_before(&framer->demod.store, needed);
    count = min_count(count, framer->fed.count - framer->taken);
    framer->taken += store_append(&framer->demod.store, &framer->fed, framer->taken, count);
}

/* It ends with a frame, since what is left over must be moved to make room for the next piece. */
static size_t piece_for(const struct framer *framer, size_t missing)
{
    const double frame = timing_frame(&framer->slicer.timing);
    const size_t more = (size_t)((double)(PIECE - min_count(missing, PIECE)) / frame);
    return round_up(missing + (size_t)((double)more * frame) + 4, 32);
}

static void cross_gap(struct framer *framer)
{
    struct store *store = &framer->demod.store;
    struct lock *lock = &framer->lock;
    const uint64_t gap = framer->gap;
    framer->gap = 0;
    store_restart(store, store->end + (gap == COUNT_UNSET ? 0 : (int64_t)gap));
    if (framer->fed.segment) {
        framer->fed.segment = false;
        lock_begin_segment(framer);
        return;
    }
    lock->from = lock->from > store->start ? lock->from : store->start;
    if (gap == COUNT_UNSET) {
        lock->broken = true;
        lock->last_anchor.nodes = 0;
        lock->from = store->start;
        lock->anchor.kind = ANCHOR_NONE;
    }
    if (!lock->locked && !is_coasting(framer))
        return;
    const struct timing *timing = &framer->slicer.timing;
    const double lead = framer->slicer.parts->start * timing->node;
    if (timing_since(timing, store->start) < -1 - lead)
        slicer_move(framer, timing_from(*timing, store->start, -1 - lead));
    if (lock->locked && ((double)gap > MAX_COAST * nominal_frame(framer) ||
                         timing->position >= framer->slicer.good_until))
        lock_lose(framer, "the capture was interrupted");
}

/* While it searches, frames in the window are held back, since a lock would save them. */
static bool frame_comes_first(const struct framer *framer)
{
    if (framer->lock.locked)
        return true;
    if (!is_coasting(framer))
        return false;
    return framer->settings.prompt ? slicer_need(framer) <= lock_need(framer)
                                   : framer->slicer.timing.whole < lock_oldest(framer);
}

enum step {
    STEP_CUT,
    STEP_AGAIN,
    STEP_HUNGRY,
    STEP_FINISHED,
};

static enum step flush_or(struct framer *framer, enum step otherwise)
{
    if (framer->slicer.ready == framer->slicer.queue->count)
        return otherwise;
    slicer_flush(framer);
    return STEP_AGAIN;
}

/* No more samples will join those in the store, so it makes what it can of them. */
static enum step end_stretch(struct framer *framer)
{
    store_seal(&framer->demod.store);
    const bool has_frame = (framer->lock.locked || is_coasting(framer)) && slicer_has_frame(framer);
    if (has_frame && frame_comes_first(framer))
        return STEP_CUT;
    if (!framer->lock.locked && !framer->lock.spent && lock_step(framer))
        return STEP_AGAIN;
    if (has_frame)
        return STEP_CUT;
    if (flush_or(framer, STEP_FINISHED) == STEP_AGAIN)
        return STEP_AGAIN;
    if (framer->gap == 0 && !framer->fed.segment) {
        lock_count_bursts(framer);
        return STEP_FINISHED;
    }
    cross_gap(framer);
    return STEP_AGAIN;
}

static enum step step(struct framer *framer)
{
    const bool frame = frame_comes_first(framer);
    if (framer->status.refused || framer->played_out ||
        (frame && (uint64_t)framer->slicer.timing.position >= framer->task->length &&
         framer->slicer.timing.position >= 0))
        return flush_or(framer, STEP_FINISHED);
    if (framer->lock.spent && (framer->fed.segment || framer->finished))
        return end_stretch(framer);
    if (framer->lock.spent) {
        framer->taken = framer->fed.count;
        return STEP_HUNGRY;
    }
    const int64_t missing =
        (frame ? slicer_need(framer) : lock_need(framer)) - framer->demod.store.end;
    if (missing <= 0 && frame)
        return STEP_CUT;
    if (missing <= 0)
        lock_step(framer);
    else if (framer->gap > 0 || framer->fed.segment ||
             (framer->finished && framer->taken == framer->fed.count))
        return end_stretch(framer);
    else if (framer->taken < framer->fed.count)
        take_in(framer, framer->lock.locked ? piece_for(framer, (size_t)missing) : (size_t)missing);
    else
        return STEP_HUNGRY;
    return STEP_AGAIN;
}

/* Before the first lock there are no frames, but the samples that the search has given up on show
 * what is wrong. Those that it still holds may yet come with frames. */
static bool show_passed_over(struct framer *framer, struct trace *trace)
{
    const struct store *store = &framer->demod.store;
    const int64_t oldest = lock_oldest(framer) < store->end ? lock_oldest(framer) : store->end;
    trace->first = (uint64_t)(framer->shown > store->start ? framer->shown : store->start);
    if (trace->wanted)
        store_copy(store, oldest, trace);
    framer->shown = trace->count ? (int64_t)(trace->first + trace->count) : oldest;
    return trace->count > 0;
}

static void copy_trace(const struct framer *framer, struct block *block, size_t count)
{
    const struct slicer *slicer = &framer->slicer;
    const struct store *store = &framer->demod.store;
    const struct timing *timing = slicer->timings + slicer->head;
    struct trace *trace = &block->trace;
    if (block->count == 0) {
        const int64_t first = timing->whole > store->start ? timing->whole : store->start;
        trace->first = (uint64_t)first;
        trace->frame_start = timing_since(timing, first);
        trace->samples_per_node = timing->node;
        trace->window_start = slicer->cut.window_start;
        trace->window_end = slicer->cut.window_end;
    }
    const bool more = slicer->head + count < slicer->queue->count;
    store_copy(store, more ? timing[count].whole : timing_after(timing[count - 1], 1).whole, trace);
}

/* Moves frames from the queue to the block. False if they do not follow on from those in it. */
static bool deliver(struct framer *framer, struct block *block, size_t limit)
{
    struct slicer *slicer = &framer->slicer;
    const struct block *queue = slicer->queue;
    const size_t head = slicer->head, row = block->count;
    const uint64_t number = (uint64_t)(slicer->timings[head].position - slicer->offset);
    if (row == 0) {
        block->first = number;
        framer->block_offset = slicer->offset;
        framer->block_stretch = framer->demod.store.start;
    } else if (number != block->first + row || slicer->offset != framer->block_offset ||
               framer->demod.store.start != framer->block_stretch ||
               queue->flags[head] & FRAME_TRIAL) {
        return false;
    }
    const size_t count = min_count(slicer->ready - head, limit - row);
    const size_t inputs = block->shape.inputs, targets = block->shape.targets;
    if (block->trace.wanted)
        copy_trace(framer, block, count);
    memcpy(block->states + row * block->stride, queue->states + head * queue->stride,
           count * queue->stride * sizeof(float));
    memcpy(block->inputs + row * inputs, queue->inputs + head * inputs,
           count * inputs * sizeof(float));
    memcpy(block->targets + row * targets, queue->targets + head * targets,
           count * targets * sizeof(float));
    memcpy(block->flags + row, queue->flags + head, count);
    if (queue->shape.layer)
        memcpy(block->measured + row, queue->measured + head, count * sizeof(float));
    block->count += count;
    slicer->head += count;
    return true;
}

/* False once the last average has been made. */
static bool deliver_averages(struct framer *framer, struct block *block, size_t limit, bool all)
{
    struct slicer *slicer = &framer->slicer;
    for (; slicer->head < slicer->ready; slicer->head++)
        repeats_add(framer->repeats, (uint64_t)slicer->timings[slicer->head].position,
                    slicer->queue->states + slicer->head * slicer->queue->stride,
                    slicer->queue->flags[slicer->head]);
    return repeats_take(framer->repeats, framer->task, block, limit, all);
}

static enum framer_result fill_block(struct framer *framer, struct block *block, size_t limit)
{
    while (block->count < limit) {
        if (!framer->status.ever_locked && show_passed_over(framer, &block->trace))
            break;
        if (framer->repeats && !deliver_averages(framer, block, limit, false))
            return FRAMER_FINISHED;
        if (framer->slicer.head < framer->slicer.ready) {
            if (!deliver(framer, block, limit))
                break;
            continue;
        }
        const enum step next = block->count < limit ? step(framer) : STEP_AGAIN;
        if (next == STEP_HUNGRY)
            return FRAMER_HUNGRY;
        if (next == STEP_FINISHED) {
            trust_finish(framer);
            return framer->repeats && deliver_averages(framer, block, limit, true)
                       ? FRAMER_BLOCK_DONE
                       : FRAMER_FINISHED;
        }
        if (next == STEP_CUT)
            slicer_cut(framer, limit - block->count);
    }
    return FRAMER_BLOCK_DONE;
}

enum framer_result framer_cut(struct framer *framer, struct block *block, size_t limit,
                              const struct event_sink *events)
{
    framer->events = events;
    framer->tracing = block->trace.wanted;
    const enum framer_result result = fill_block(framer, block, limit);
    block->cut = framer->slicer.cut;
    block->cut.mask = framer_mask(framer);
    return result;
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

void framer_follow(struct framer *framer, struct framer *successor, bool stale)
{
    if (framer->gap == 0 && !framer->fed.segment && framer->taken < framer->fed.count)
        take_in(framer, SIZE_MAX);
    add_gap(framer, framer->fed.count - framer->taken);
    framer->taken = framer->fed.count;
    framer->task = successor->task;
    framer->drive.hash = successor->drive.hash;
    if (framer->settings.placed)
        framer->drive.frames = successor->drive.frames;
    const struct bursts bursts = framer->drive.bursts;
    framer->drive.bursts = successor->drive.bursts;
    successor->drive.bursts = bursts;
    memcpy(framer->lock.search.sync_bits, successor->lock.search.sync_bits,
           sizeof framer->lock.search.sync_bits);
    demodulator_follow(&framer->demod, &successor->demod);
    trust_follow(&framer->trust, &successor->trust);
    struct slicer *slicer = &framer->slicer;
    slicer->filled = slicer->queue->count;
    if (slicer->timing.whole >= slicer->changed_until)
        slicer->changed_from = framer->demod.store.end;
    slicer->changed_until = framer->demod.store.end;
    if (!stale)
        return;
    slicer->stale_until = framer->demod.store.end;
    for (size_t row = slicer->head; row < slicer->queue->count; row++)
        slicer->queue->flags[row] |= FRAME_STALE;
    if (framer->repeats)
        repeats_spoil(framer->repeats);
}

void framer_adopt(struct framer *framer, const struct node_cut *cut)
{
    const double width = cut->window_end - cut->window_start;
    struct slicer *slicer = &framer->slicer;
    const double shift =
        framer->status.ever_locked ? slicer->shift + slicer->cut.edge - cut->edge : 0;
    if (!(width > 0 && width <= 1 && cut->window_start > -1 && cut->window_end < 2 &&
          fabs(shift) < 2))
        return;
    slicer_set_cut(framer, *cut, shift);
    slip_detector_restart(&slicer->detector, &framer->demod);
}

uint64_t framer_mask(const struct framer *framer)
{
    const uint64_t layout = framer->settings.channels * MAX_NODE_PARTS + framer->settings.parts;
    return (framer->drive.hash + layout * 0x9e3779b97f4a7c15) | 1;
}

struct framer_status framer_status(const struct framer *framer)
{
    struct framer_status status = framer->status;
    const struct slicer *slicer = &framer->slicer;
    /* Between bursts nothing is amiss. */
    status.locked = framer->lock.locked || (status.ever_locked && framer->lock.afresh);
    status.samples = (uint64_t)framer->demod.store.end;
    status.ppm = slicer->tracking && status.ever_locked
                     ? (slicer->timing.node / framer->demod.nominal - 1) * 1e6
                     : NAN;
    status.correlation = !status.locked             ? 0
                         : slicer->detector.trained ? slip_detector_correlation(&slicer->detector)
                                                    : NAN;
    status.consistency = framer->repeats ? repeats_consistency(framer->repeats) : NAN;
    status.repeats = framer->repeats ? repeats_mean_count(framer->repeats) : NAN;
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
