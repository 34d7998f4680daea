#include <stdlib.h>
#include <string.h>

#include "core/framing/framer_state.h"
#include "core/memory.h"

#define CLIPPING_MEMORY 1024 /* frames */
/* A misaligned frame passes for a good one about once in five, so four in a row hardly do. */
#define HELD_FRAMES 4
/* A slip that takes longer to show is so slight that it may have begun before the doubt did. */
#define MOST_HELD 16
#define BATCH 64
#define QUEUE_FRAMES (MOST_HELD + 3 * BATCH)

void slicer_init(struct framer *framer)
{
    struct slicer *slicer = &framer->slicer;
    const struct framer_settings *settings = &framer->settings;
    const size_t states = framer->demod.nodes * settings->channels * settings->parts;
    struct frame_shape shape = task_shape(framer->task, states);
    shape.layer = settings->layer;
    *slicer = (struct slicer){
        .cut = {0, NAN, NAN, NAN},
        .queue = block_new(&shape, QUEUE_FRAMES + 1, 0), /* a row's last group may run over */
        .timings = NEW_ARRAY(struct timing, QUEUE_FRAMES),
        .probe = NEW_ARRAY(float, row_stride(framer->demod.nodes)),
        .changed_until = INT64_MIN,
        .stale_until = INT64_MIN,
        .until_reading = 1,
    };
    for (size_t i = 0; i < settings->parts; i++) {
        aperture_init(slicer->parts + i, framer->demod.nominal);
        aperture_init(slicer->last_parts + i, framer->demod.nominal);
    }
}

void slicer_release(struct slicer *slicer)
{
    for (size_t i = 0; i < MAX_NODE_PARTS; i++) {
        aperture_release(slicer->parts + i);
        aperture_release(slicer->last_parts + i);
    }
    block_free(slicer->queue);
    free(slicer->timings);
    free(slicer->probe);
}

/* A sharp edge shows only to within half the distance between the places that samples have in a
 * node. With one sample a node none can be spared, and the clock is shared. */
double slicer_guard(const struct framer *framer)
{
    const double node = framer->demod.nominal;
    const double places = fabs(remainder(node, 1)) < 0.02 ? node : 2 * node;
    return node < 1.5 ? 0.01 : fmax(0.1, 0.5 / places);
}

void slicer_set_cut(struct framer *framer, struct node_cut cut, double shift)
{
    struct slicer *slicer = &framer->slicer;
    slicer->cut = cut;
    slicer->shift = shift;
    const double width = (cut.window_end - cut.window_start) / (double)framer->settings.parts;
    for (size_t i = 0; i < framer->settings.parts; i++) {
        const double start = shift + cut.window_start + (double)i * width;
        const double end = fmin(start + width, shift + 1 - slicer_guard(framer));
        /* The centre of an aperture under two samples wide wobbles as the samples slide. */
        const double narrowest = fmax(width / 2, fmin(width, 2 / framer->demod.nominal));
        const double last = fmin(start, end - narrowest);
        aperture_set(slicer->last_parts + i, last, end);
        if (framer->demod.nodes > 1)
            aperture_set(slicer->parts + i, start, start + width);
        else
            aperture_set(slicer->parts + i, last, end);
    }
}

static void remember(struct slicer *slicer, float input)
{
    const struct polynomial *feature = &slicer->discriminator.feature;
    /* In one piece, or the processor would wait for the parts when it reads them back. */
    typedef float history
        __attribute__((vector_size(HISTORY * sizeof(float)), aligned(4), may_alias));
    history *features = (history *)slicer->history.features;
    *features =
        (history){polynomial_at(feature, input), (*features)[0], (*features)[1], (*features)[2]};
    slicer->history.scaled = polynomial_argument(feature, input);
}

void slicer_move(struct framer *framer, struct timing timing)
{
    struct slicer *slicer = &framer->slicer;
    slicer->timing = timing;
    slicer->queue->count = slicer->head = slicer->ready = slicer->filled = 0;
    float inputs[HISTORY];
    input_tap_read(&framer->demod.tap, timing.position - HISTORY, HISTORY, inputs);
    for (size_t i = 0; i < HISTORY; i++)
        remember(slicer, inputs[i]);
    struct input_tap plain = framer->demod.tap;
    plain.products = false;
    input_tap_read(&plain, timing.position - 1, 1, &slicer->last_input);
}

/* The first sample past `nodes` nodes from the start of the frame. */
static int64_t sample_after(const struct timing *timing, double nodes)
{
    return timing->whole + (int64_t)(timing->part + nodes * timing->node) + 1;
}

int64_t slicer_need(const struct framer *framer)
{
    const double later = framer->slicer.shift > 0 ? framer->slicer.shift : 0;
    return sample_after(&framer->slicer.timing, (double)framer->demod.nodes + later) + 2;
}

static int64_t frame_end(const struct framer *framer)
{
    const struct slicer *slicer = &framer->slicer;
    const double end = slicer->last_parts[framer->settings.parts - 1].end;
    return sample_after(&slicer->timing, (double)slicer->timing.nodes - 1 + end);
}

static uint8_t frame_marks(const struct framer *framer)
{
    const struct timing *timing = &framer->slicer.timing;
    /* A segment's first frame may begin just before its samples do. */
    const uint8_t stale = timing->whole < framer->slicer.stale_until &&
                                  framer->demod.store.start < framer->slicer.stale_until
                              ? FRAME_STALE
                              : 0;
    if (framer->demod.store.marked_until == INT64_MIN)
        return stale;
    const double first = framer->slicer.parts->start;
    return stale | store_marks(&framer->demod.store, timing_moved(*timing, first).whole + 1,
                               frame_end(framer));
}

bool slicer_has_frame(const struct framer *framer)
{
    return frame_end(framer) <= framer->demod.store.end;
}

static void compact(struct slicer *slicer)
{
    struct block *queue = slicer->queue;
    const size_t head = slicer->head, cut = queue->count - head, filled = slicer->filled - head;
    const size_t inputs = queue->shape.inputs, targets = queue->shape.targets;
    memmove(queue->states, queue->states + head * queue->stride,
            cut * queue->stride * sizeof(float));
    memmove(slicer->timings, slicer->timings + head, cut * sizeof *slicer->timings);
    memmove(queue->inputs, queue->inputs + head * inputs, filled * inputs * sizeof(float));
    memmove(queue->targets, queue->targets + head * targets, filled * targets * sizeof(float));
    memmove(queue->flags, queue->flags + head, filled);
    if (queue->shape.layer)
        memmove(queue->measured, queue->measured + head, cut * sizeof(float));
    queue->count = cut;
    slicer->filled = filled;
    slicer->ready -= head;
    slicer->head = 0;
}

/* A closed loop's later inputs are not known yet. */
static void fill_rows(struct framer *framer)
{
    struct slicer *slicer = &framer->slicer;
    compact(slicer);
    struct block *queue = slicer->queue;
    const size_t row = queue->count;
    const uint64_t position = (uint64_t)slicer->timing.position;
    const size_t most = framer->settings.prompt ? 1 : min_count(2 * BATCH, QUEUE_FRAMES - row);
    const size_t count = min_count(most, framer->task->length - position);
    task_fill(framer->task, position, count, queue->inputs + row * queue->shape.inputs,
              queue->targets + row * queue->shape.targets, queue->flags + row);
    slicer->filled = row + count;
}

static void count_clipping(struct framer *framer, bool clipped)
{
    struct framer_status *status = &framer->status;
    const uint64_t frames = ++framer->slicer.frames_cut;
    if (!clipped && status->clipping == 0)
        return;
    const double memory = fmin((double)frames, CLIPPING_MEMORY);
    const int64_t first =
        timing_moved(framer->slicer.timing, framer->slicer.parts->start).whole + 1;
    const double share =
        clipped ? store_clipped(&framer->demod.store, first, frame_end(framer)) : 0;
    status->clipping += (clipped - status->clipping) / memory;
    status->clipped_samples += (share - status->clipped_samples) / memory;
    if (status->clipping < 1e-6) {
        status->clipping = status->clipped_samples = 0;
        framer->slicer.clipping_reported = false;
    } else if (!framer->slicer.clipping_reported) {
        framer->slicer.clipping_reported = true;
        event_raise(framer->events, EVENT_WARNING, "clipping", next_frame(framer),
                    "the ADC is clipping, and clipped frames are not used; lower the signal or "
                    "widen the range");
    }
}

/* Frames until the next reading. A fixed step could keep meeting the same part of a periodic input.
 * Long frames leave the clock more time to wander, and noisy readings need company. */
static size_t next_interval(struct framer *framer)
{
    struct slicer *slicer = &framer->slicer;
    slicer->dice = slicer->dice * 1664525 + 1013904223;
    const double noisy = 0.05 + timing_swing(framer->demod.nominal);
    const bool each = framer->demod.nodes > 500 || slicer->tracker.scatter > noisy * noisy;
    return each ? 1 : 3 + (slicer->dice >> 30);
}

/* Measures the clock on some frames. Returns why the lock is lost, or NULL. */
static const char *track(struct framer *framer, float reading)
{
    struct slicer *slicer = &framer->slicer;
    struct demodulator *demod = &framer->demod;
    if (--slicer->until_reading > 0)
        return NULL;
    slicer->until_reading = next_interval(framer);
    if (!slicer->tracking || slip_detector_unease(&slicer->detector) > 0.2)
        return NULL;
    demod->first = demod->store.start;
    demod->end = demod->store.end;
    discriminator_add(&slicer->discriminator, demod, &slicer->timing, slicer->history.features,
                      &slicer->tracker.moments);
    if (slicer->watching)
        slip_detector_learn(&slicer->detector, &slicer->history, reading);
    if (++slicer->readings < TRACKER_READINGS)
        return NULL;
    const size_t frames = (size_t)(slicer->timing.position - slicer->corrected_at);
    slicer->readings = 0;
    slicer->corrected_at = slicer->timing.position;
    if (!slip_detector_refit(&slicer->detector))
        return "the response has faded into the noise";
    if (!tracker_correct(&slicer->tracker, &slicer->discriminator, &slicer->timing, frames))
        return "the nodes have jumped, as when a few samples are lost";
    if (fabs(slicer->timing.node / demod->nominal - 1) > MAX_TRACKED_ERROR)
        return "the clocks have drifted too far apart";
    return NULL;
}

/* Returns the flags that the frame earns, and sets *lost if the lock ends with it. */
static uint8_t check(struct framer *framer, float reading, uint8_t marks, const char **lost)
{
    struct slicer *slicer = &framer->slicer;
    if (!framer->lock.locked || slicer->timing.position < slicer->good_from)
        return FRAME_UNLOCKED;
    const uint8_t due = slicer->due;
    slicer->due = 0;
    const bool changed =
        slicer->timing.whole < slicer->changed_until && slicer_need(framer) > slicer->changed_from;
    if (changed || marks & FRAME_STALE)
        slip_detector_restart(&slicer->detector, &framer->demod);
    if (marks & (FRAME_STALE | FRAME_INVALID) || slicer->timing.position < slicer->settled_from)
        return due;

    switch (slip_detector_judge(&slicer->detector, &slicer->history, reading)) {
    case VERDICT_ALIGNED:
        *lost = track(framer, reading);
        slicer->retractable &= !*lost; /* nobody knows since when */
        break;
    case VERDICT_WILD:
        return due | FRAME_UNLOCKED;
    case VERDICT_SLIPPED:
        *lost = "the trace no longer follows the drive, as when it pauses or samples are lost";
        break;
    }
    return due | (*lost ? FRAME_UNLOCKED | FRAME_SLIP : 0);
}

/* Returns the probe's reading. */
static float average_nodes(const struct framer *framer, float *states)
{
    const struct slicer *slicer = &framer->slicer;
    const struct store *store = &framer->demod.store;
    const size_t nodes = slicer->timing.nodes, leading = max_count(nodes - 1, 1);
    float reading = 0;
    const float *probe = slicer->probe;
    for (size_t channel = 0; channel < framer->settings.channels; channel++) {
        for (size_t part = 0; part < framer->settings.parts;
             part++, states += nodes, probe = NULL) {
            reading += aperture_apply(slicer->parts + part, store, channel, &slicer->timing, 0, 1,
                                      leading, probe, states);
            states[nodes - 1] = aperture_apply_one(slicer->last_parts + part, store, channel,
                                                   &slicer->timing, (double)nodes - 1);
        }
    }
    return reading;
}

/* Takes back the held frames. Where flagged frames go on they are the first of those, and otherwise
 * they have never been. */
static void retract(struct framer *framer)
{
    struct slicer *slicer = &framer->slicer;
    struct block *queue = slicer->queue;
    if (is_coasting(framer)) {
        for (size_t row = slicer->ready; row < queue->count; row++)
            queue->flags[row] = (queue->flags[row] & (uint8_t)~FRAME_SLIP) | FRAME_UNLOCKED;
    } else if (slicer->ready < queue->count) {
        slicer->timing = slicer->timings[slicer->ready];
        slicer->filled = queue->count = slicer->ready;
    }
}

void slicer_flush(struct framer *framer)
{
    struct slicer *slicer = &framer->slicer;
    if (slicer->retractable && slip_detector_unease(&slicer->detector) > 0.5)
        retract(framer);
    slicer->ready = slicer->queue->count;
}

static void release_proven(struct framer *framer)
{
    struct slicer *slicer = &framer->slicer;
    const size_t count = slicer->queue->count, held = count - slicer->ready;
    if (framer->settings.prompt || !framer->lock.locked || !slicer->watching || held >= MOST_HELD ||
        next_frame(framer) == framer->drive.frames) {
        slicer->ready = count;
        slicer->retractable = false;
    } else if (slip_detector_is_calm(&slicer->detector)) {
        slicer->ready = count - min_count(held, HELD_FRAMES);
        slicer->retractable = true;
    }
}

static void cut_frame(struct framer *framer)
{
    struct slicer *slicer = &framer->slicer;
    struct block *queue = slicer->queue;
    if (queue->count >= slicer->filled)
        fill_rows(framer);
    const size_t row = queue->count++;
    const struct timing *timing = &slicer->timing;
    slicer->timings[row] = *timing;
    const float reading = average_nodes(framer, queue->states + row * queue->stride);
    if (queue->shape.layer)
        queue->measured[row] =
            aperture_apply_one(slicer->last_parts, &framer->demod.store, framer->settings.channels,
                               timing, (double)timing->nodes - 1);
    const float input = queue->inputs[row * queue->shape.inputs + framer->demod.tap.input];
    const float known = isfinite(input) ? input : 0;
    remember(slicer, framer->demod.tap.products ? known * slicer->last_input : known);
    slicer->last_input = known;

    const uint8_t marks = frame_marks(framer);
    const char *lost = NULL;
    queue->flags[row] |= marks | check(framer, reading, marks, &lost);
    if (timing->position < slicer->seen_until && timing->position >= slicer->seen_from)
        queue->flags[row] &= (uint8_t)~FRAME_TARGET_KNOWN;
    count_clipping(framer, marks & FRAME_CLIPPED);
    if (cuts_on_trust(framer) || timing->position >= framer->trust.from)
        trust_check(framer, row, known);
    slicer->timing = timing_after(*timing, 1);

    if (lost) {
        lock_lose(framer, lost);
        if (slicer->retractable || framer->repeats) /* an average could not go back */
            retract(framer);
        slicer->ready = queue->count;
    } else if (framer->lock.locked && timing->position == slicer->good_until) {
        lock_end_burst(framer);
        slicer_flush(framer);
    } else {
        release_proven(framer);
    }
}

void slicer_cut(struct framer *framer, size_t wanted)
{
    struct slicer *slicer = &framer->slicer;
    wanted = min_count(wanted, BATCH);
    /* A frame that starts up to here has all its samples, however the timing is corrected. */
    const int64_t span = slicer_need(framer) - slicer->timing.whole;
    const int64_t latest = framer->demod.store.end - span - span / 64 - 2;
    do
        cut_frame(framer);
    while (framer->lock.locked && slicer->ready - slicer->head < wanted &&
           slicer->timing.whole <= latest &&
           (uint64_t)slicer->timing.position < framer->task->length);
}
