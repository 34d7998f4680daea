#include "core/framing/framer_state.h"
#include "core/framing/leak.h"

#define MOST_LATE 0.6 /* nodes by which a given start is moved, before it counts as wrong */
#define TRAINING_FRAMES 256
#define DOUBTED_FRAMES 4 /* left out after the last one that does not follow the drive */
#define SMOOTH_REACH 32  /* frames; further off, a smooth input has too many look-alikes */

/* Leaves out the frames for which it has no samples. */
static void clip_run(const struct demodulator *demod, struct frame_run *run)
{
    const struct timing first = timing_from(run->timing, demod->first, 2 * run->timing.node);
    if (first.position > run->timing.position) {
        run->frames -= min_count(run->frames, (size_t)(first.position - run->timing.position));
        run->timing = first;
    }
    const struct timing later = timing_moved(run->timing, 1);
    run->frames = min_count(run->frames, demodulator_frames(demod, &later));
}

/* With one sample a node, the first that shows an input must not be within reach of the frame
 * before.
 */
static double before_sample(const struct demodulator *demod, double onset)
{
    return demod->nominal < 1.5 ? onset - 0.5 / demod->nominal : onset;
}

double acquire_sync_onset(struct framer *framer, const struct timing *anchor)
{
    double onset = NAN;
    for (size_t channel = 0; channel < framer->settings.channels; channel++)
        onset = fmin(onset, response_sync_onset(&framer->lock.meter, &framer->demod,
                                                &(struct frame_run){*anchor, SYNC_NODES, channel},
                                                framer->lock.search.sync_bits));
    /* The anchor is the middle of the first cell in which the pattern stood out. */
    return before_sample(&framer->demod, isnan(onset) ? -0.5 : fmin(onset, 0.5));
}

/* When the anchor says that a frame begins on one photodiode, in nodes after the run's timing. */
static double anchored_start(struct framer *framer, const struct sighting *sighting, size_t channel)
{
    const struct timing *timing = &sighting->clock.run.timing;
    struct timing anchor = sighting->anchor.timing;
    anchor.node = timing->node;
    if (sighting->anchor.kind == ANCHOR_NONE)
        return NAN;
    const double lag = timing_lag(timing, &anchor);
    if (sighting->anchor.kind == ANCHOR_SYNC)
        return lag + acquire_sync_onset(framer, &anchor);
    if (sighting->anchor.kind != ANCHOR_SILENCE || channel == 0)
        return lag;
    const int64_t from = framer->demod.first;
    const double end = search_end_of_silence(&framer->demod, channel, from, anchor.whole + 2, 1);
    return fmin(lag, lag + (end - 1 - timing_since(&anchor, from)) / anchor.node);
}

/* How much of the mask a frame shows, and in `likeness` its correlation with it. */
static double mask_strength(struct demodulator *demod, const struct timing *timing,
                            double *likeness)
{
    const float *change = demodulator_changes(demod, &demod->whole_node,
                                              &(struct frame_run){*timing}, 0, 1, 1, demod->nodes);
    double product = 0, changes = 0, steps = 0;
    for (size_t i = 0; i < demod->nodes; i++) {
        const double step = demod->mask[i] - (i ? demod->mask[i - 1] : 0);
        product += step * change[i];
        changes += (double)change[i] * change[i];
        steps += step * step;
    }
    *likeness = fabs(product) / sqrt(changes * steps);
    return fabs(product);
}

/* Only the end of the silence tells the frames of a smooth input apart, and a bench's own stirring
 * may have ended it. So the mask must appear in just that frame. */
static bool mask_appears(struct demodulator *demod, const struct sighting *sighting)
{
    const struct timing edge = timing_moved(sighting->clock.run.timing, sighting->mask.edge);
    const int64_t back = sighting->anchor.timing.position - edge.position;
    const struct timing first = timing_after(edge, back), before = timing_after(edge, back - 1);
    double likeness;
    const double earlier = mask_strength(demod, &before, &likeness);
    return earlier < 0.2 * mask_strength(demod, &first, &likeness) && likeness > 0.5;
}

/* Our own drive is near where the samples' count puts it. So of the places where a smooth input
 * fits the mask's strength in each frame, and its neighbours do not, the nearest is the one. */
static bool place_own_drive(struct framer *framer, struct sighting *sighting)
{
    struct demodulator *demod = &framer->demod;
    struct frame_run *run = &sighting->clock.run;
    struct locator *locator = &framer->lock.search.locator;
    const struct frame_run edge = {timing_moved(run->timing, sighting->mask.edge)};
    const size_t count = min_count(min_count(run->frames - 2, TRAINING_FRAMES), demod->longest);
    const float *change =
        demodulator_changes(demod, &demod->whole_node, &edge, 0, 1, 1, count * demod->nodes);
    const double mean = mean_of(demod->mask, demod->nodes);
    float readings[TRAINING_FRAMES] = {0};
    for (size_t i = 0; i < count; i++) {
        double level = 0;
        for (size_t node = 0; node < demod->nodes; node++)
            readings[i] += (float)((level += *change++) * (demod->mask[node] - mean));
    }
    locator_listen(locator, readings, count, 0);
    const int64_t due =
        framer->status.ever_locked
            ? timing_from(framer->slicer.timing, edge.timing.whole, -timing_frame(&edge.timing) / 2)
                  .position
            : (int64_t)((double)edge.timing.whole / nominal_frame(framer));
    const struct location_query query = {
        due - (int64_t)locator->span + 3, locator->span, due, INFINITY, 0.9, 0.05};
    input_tap_read(&demod->tap, query.first - 1, locator_length(locator, query.positions),
                   locator->sequence);
    struct location best = NO_LOCATION;
    locator_try(locator, &query, &best);
    run->timing.position = best.position;
    return !isinf(best.cost) && location_is_sharp(&best, 0);
}

/* The first photodiode gives the edge, and the quickest one the onset. */
static enum lock_fault measure_response(struct framer *framer, struct sighting *sighting)
{
    struct demodulator *demod = &framer->demod;
    struct response_meter *meter = &framer->lock.meter;
    struct frame_run run = sighting->clock.run;
    const bool own = demod->smooth && sighting->anchor.kind == ANCHOR_NONE;
    bool plain = true;
    double first = NAN;
    for (run.channel = 0; run.channel < framer->settings.channels; run.channel++) {
        response_measure(meter, demod, &run);
        const double onset = before_sample(demod, response_onset(meter, demod));
        if (sighting->anchor.kind == ANCHOR_SILENCE)
            sighting->given = fmin(sighting->given, anchored_start(framer, sighting, run.channel));
        const double near = isfinite(onset) ? onset : own ? 0 : sighting->given;
        plain &= !isnan(near) || (isinf(onset) && run.channel > 0);
        if (isnan(near))
            continue;
        const struct mask_fit mask = response_fit_mask(meter, demod, near);
        if (run.channel == 0)
            sighting->mask = mask;
        else if (isfinite(onset))
            sighting->skew = fmax(sighting->skew, first - onset);
        first = run.channel == 0 ? near : first;
        sighting->mask.clear = fmin(sighting->mask.clear, mask.clear);
        sighting->onset = fmin(sighting->onset, isfinite(onset) ? onset : NAN);
    }
    if (!plain)
        return FAULT_NO_ONSET;
    const bool by_silence = sighting->anchor.kind == ANCHOR_SILENCE && isnan(sighting->onset);
    if (sighting->mask.verdict == MASK_VERIFIED) {
        const bool placed =
            own ? place_own_drive(framer, sighting) : !by_silence || mask_appears(demod, sighting);
        return placed ? FAULT_NONE : FAULT_NO_ONSET;
    }
    return sighting->mask.verdict == MASK_WRONG && !isnan(sighting->onset) ? FAULT_MASK_WRONG
                                                                           : FAULT_MASK_DOUBTFUL;
}

enum lock_fault acquire_examine(struct framer *framer, struct frame_run rough, size_t pivot,
                                size_t most, struct sighting *sighting)
{
    struct demodulator *demod = &framer->demod;
    const struct frame_run nominal = rough;
    struct discriminator discriminator;
    *sighting = (struct sighting){.anchor = sighting->anchor, .onset = NAN};
    sighting->mask = (struct mask_fit){MASK_DOUBTFUL, NAN, NAN};
    sighting->responds = rough.frames >= FEWEST_FRAMES && !has_short_trials(framer) &&
                         search_clock(&framer->lock.search, demod, &rough, pivot,
                                      min_count(demod->nodes, TRACKED_NODES));
    sighting->tracked = sighting->responds && discriminator_learn(&discriminator, demod, &rough) &&
                        clock_fit(&sighting->clock, &discriminator, demod, &rough, most, 0);
    if (!sighting->tracked)
        sighting->clock = (struct clock_fit){nominal};
    /* A bench that has rested responds differently at first. */
    struct frame_run *run = &sighting->clock.run;
    const int64_t unsettled = SETTLING - run->timing.position +
                              (int64_t)burst_of_position(framer, run->timing.position).first;
    if (sighting->tracked && unsettled > 0 && (int64_t)run->frames > unsettled + 2 * FEWEST_FRAMES)
        *run = (struct frame_run){timing_after(run->timing, unsettled),
                                  run->frames - (size_t)unsettled};
    sighting->given = anchored_start(framer, sighting, 0);
    if (!sighting->tracked)
        return sighting->responds ? FAULT_UNSTEADY : FAULT_NO_RESPONSE;
    if (sighting->clock.run.frames < FEWEST_FRAMES)
        return FAULT_UNSTEADY;
    return demod->tap.products ? FAULT_NO_ONSET : measure_response(framer, sighting);
}

static float read_frame(struct framer *framer, const struct timing *timing,
                        struct input_history *history)
{
    struct slicer *slicer = &framer->slicer;
    const struct polynomial *feature = &slicer->discriminator.feature;
    float inputs[HISTORY];
    input_tap_read(&framer->demod.tap, timing->position - (HISTORY - 1), HISTORY, inputs);
    history->scaled = polynomial_argument(feature, inputs[HISTORY - 1]);
    for (size_t i = 0; i < HISTORY; i++)
        history->features[i] = polynomial_at(feature, inputs[HISTORY - 1 - i]);
    return probe_read(slicer->probe, &framer->demod, slicer->parts, timing);
}

/* Where the run's readings fit the input best, near where it is thought to be. */
static struct location locate(struct framer *framer, const struct frame_run *run)
{
    struct slicer *slicer = &framer->slicer;
    struct locator *locator = &framer->lock.search.locator;
    float readings[TRAINING_FRAMES];
    const size_t count = min_count(run->frames, TRAINING_FRAMES);
    for (size_t i = 0; i < count; i++) {
        const struct timing timing = timing_after(run->timing, (int64_t)i);
        readings[i] = probe_read(slicer->probe, &framer->demod, slicer->parts, &timing);
    }
    locator_listen(locator, readings, count, 0);
    const int64_t position = run->timing.position;
    const struct location_query query = {
        position - SMOOTH_REACH, 2 * SMOOTH_REACH + 1, position, INFINITY, 0.1, 1e-3};
    discriminator_features(&slicer->discriminator, &framer->demod, query.first - 1,
                           locator_length(locator, query.positions), locator->sequence);
    struct location best = NO_LOCATION;
    locator_try(locator, &query, &best);
    return best;
}

static bool train_detector(struct framer *framer, const struct frame_run *run)
{
    struct slip_detector *detector = &framer->slicer.detector;
    const size_t count = min_count(run->frames, TRAINING_FRAMES);
    const struct timing first = timing_after(run->timing, (int64_t)(run->frames - count));
    const struct polynomial *feature = &framer->slicer.discriminator.feature;
    float inputs[HISTORY + TRAINING_FRAMES], readings[TRAINING_FRAMES];
    struct input_history histories[TRAINING_FRAMES];
    input_tap_read(&framer->demod.tap, first.position - HISTORY, HISTORY + count, inputs);
    for (size_t i = 0; i < count; i++) {
        const struct timing timing = timing_after(first, (int64_t)i);
        histories[i].scaled = polynomial_argument(feature, inputs[HISTORY + i]);
        for (size_t lag = 0; lag < HISTORY; lag++)
            histories[i].features[lag] = polynomial_at(feature, inputs[HISTORY + i - lag]);
        readings[i] =
            probe_read(framer->slicer.probe, &framer->demod, framer->slicer.parts, &timing);
    }
    return slip_detector_train(detector, &framer->demod, histories, readings, count);
}

static void learn_to_follow(struct framer *framer, struct sighting *sighting)
{
    struct slicer *slicer = &framer->slicer;
    struct frame_run run = sighting->clock.run;
    clip_run(&framer->demod, &run);
    slicer->tracking = sighting->tracked && run.frames >= FEWEST_FRAMES / 2 &&
                       discriminator_learn(&slicer->discriminator, &framer->demod, &run);
    slicer->watching = false;
    if (slicer->tracking) {
        sighting->clock.run = run;
        /* The detector learns from the last frames, which the probe has not seen if there are
         * enough.
         */
        const struct frame_run first = {run.timing, min_count(run.frames, 2 * TRAINING_FRAMES)};
        float features[2 * TRAINING_FRAMES];
        discriminator_features(&slicer->discriminator, &framer->demod, run.timing.position,
                               first.frames, features);
        probe_learn(slicer->probe, &framer->demod, slicer->parts, &first, features);
        const struct location location = locate(framer, &run);
        framer->lock.misfit = location.misfit;
        slicer->watching = train_detector(framer, &run) && location.misfit < 0.6;
    }
    if (!slicer->watching)
        slip_detector_restart(&slicer->detector, &framer->demod);
}

static bool leaks_at(struct framer *framer, const struct sighting *sighting, double start)
{
    const size_t part = framer->settings.parts - 1;
    struct frame_run run = {timing_moved(sighting->clock.run.timing, start),
                            sighting->clock.run.frames};
    clip_run(&framer->demod, &run);
    for (; run.channel < framer->settings.channels; run.channel++) {
        if (leak_shows(&framer->demod, &run, framer->slicer.parts + part,
                       framer->slicer.last_parts + part))
            return true;
    }
    return false;
}

/* Ends a new cut's frames some nodes sooner, if that stops a leak. What no shift stops is the
 * input's own long memory, and so may be what other inputs foretell. False for a leak that remains.
 */
static bool stop_leak(struct framer *framer, const struct sighting *sighting, double *start,
                      bool fresh)
{
    if (!leaks_at(framer, sighting, *start))
        return true;
    const size_t nodes = framer->demod.nodes;
    for (size_t sooner = 1; fresh && sooner <= min_count(nodes / 4, 8); sooner++) {
        if (leaks_at(framer, sighting, *start - (double)sooner))
            continue;
        *start -= (double)sooner + 1; /* and one more, for what was too faint to show */
        framer->slicer.cut.edge += (double)sooner + 1;
        return true;
    }
    return framer->drive.inputs > 1 || leaks_at(framer, sighting, *start - 3 * (double)nodes);
}

enum lock_fault acquire_settle(struct framer *framer, struct sighting *sighting)
{
    struct lock *lock = &framer->lock;
    const struct node_cut before = framer->slicer.cut;
    if (sighting->skew > fmax(3, (double)framer->demod.nodes / 4))
        return FAULT_SKEW;
    const double late = sighting->given - cut_trusted_start(framer, sighting);
    if (sighting->anchor.kind == ANCHOR_START && late > MOST_LATE) {
        lock->late_samples = late * framer->demod.nominal;
        return FAULT_LATE_START;
    }
    /* A start that comes long before the response lacks the cables' delay, as a marker does. */
    const double shown = fmin(sighting->mask.edge, sighting->onset);
    if (sighting->anchor.kind == ANCHOR_START && !framer->settings.start_known &&
        shown - sighting->given >
            (isnan(sighting->mask.edge) ? (double)response_weak_nodes(&framer->demod) + 4 : 3))
        sighting->anchor.kind = ANCHOR_MARKER;
    const bool fresh = isnan(before.window_end);
    double start = fresh ? cut_choose(framer, sighting) : cut_keep(framer, sighting);
    if (isnan(start))
        return FAULT_OTHER_CUT;
    slicer_set_cut(framer, framer->slicer.cut, 0);
    if (!stop_leak(framer, sighting, &start, fresh)) {
        framer->slicer.cut = before;
        return FAULT_LEAK;
    }
    if (sighting->anchor.kind >= ANCHOR_MARKER)
        lock->anchor_lag = start - sighting->given;
    sighting->clock.run.timing = timing_moved(sighting->clock.run.timing, start);
    learn_to_follow(framer, sighting);
    /* Only the end of the silence spoke for a smooth input's position, so the readings must agree.
     */
    const bool follows = framer->slicer.watching && (!framer->demod.smooth || lock->misfit < 0.1);
    if (sighting->anchor.kind >= ANCHOR_MARKER || follows)
        return FAULT_NONE;
    framer->slicer.cut = before;
    return FAULT_UNSTEADY;
}

/* An echo shows the same pattern and the same inputs, but the readings there are far worse. */
static bool confirm(struct framer *framer, struct sighting *sighting, bool pinned)
{
    struct frame_run *run = &sighting->clock.run;
    const bool smooth = framer->demod.smooth;
    clip_run(&framer->demod, run);
    if (run->frames < FEWEST_FRAMES / 2)
        return false;
    if (!framer->slicer.watching)
        return !smooth || pinned;
    const struct location location = locate(framer, run);
    if (isinf(location.cost) || location.misfit > 4 * framer->lock.misfit + (smooth ? 2e-3 : 0.05))
        return false;
    return pinned || (location.position == run->timing.position &&
                      location_is_sharp(&location, smooth ? 0 : run->frames));
}

bool acquire_again(struct framer *framer, const struct frame_run *rough, size_t most,
                   struct sighting *sighting)
{
    const struct discriminator *discriminator = &framer->slicer.discriminator;
    double places[MAX_ALIGNMENTS] = {0};
    /* A smooth input shows the pattern in every frame, so the anchor says which one is meant. */
    const bool pinned = framer->demod.smooth && sighting->anchor.kind >= ANCHOR_MARKER;
    const size_t count = discriminator_align(discriminator, &framer->demod, rough,
                                             framer->lock.search.folds, places);
    for (size_t i = 0; i < count; i++) {
        const double place = pinned ? remainder(places[i], (double)framer->demod.nodes) : places[i];
        struct frame_run run = {timing_moved(rough->timing, place), rough->frames};
        /* The mask alone can show the frames, and then the readings say which they are. */
        clip_run(&framer->demod, &run);
        if (run.frames < FEWEST_FRAMES)
            continue;
        const struct location location =
            framer->slicer.watching && !pinned ? locate(framer, &run) : NO_LOCATION;
        if (location.misfit < 0.5)
            run.timing.position = location.position;
        const size_t held = demodulator_frames(&framer->demod, &run.timing);
        if (clock_fit(&sighting->clock, discriminator, &framer->demod, &run, min_count(most, held),
                      rough->timing.node) &&
            confirm(framer, sighting, pinned))
            return !framer->slicer.watching || train_detector(framer, &sighting->clock.run);
    }
    framer->lock.doubts += count > 0;
    return false;
}

/* Backwards, the score leaves 0 for good at the last frame that is bad. */
struct timing acquire_first_frame(struct framer *framer, const struct frame_run *run,
                                  struct timing earliest)
{
    struct slip_detector *detector = &framer->slicer.detector;
    const int64_t most = run->timing.position - earliest.position;
    if (most <= 0 || !framer->slicer.watching)
        return most <= 0 ? earliest : run->timing;
    int64_t good = 0, back = 1;
    for (; back <= most; back++) {
        const struct timing timing = timing_after(run->timing, -back);
        struct input_history history;
        const float reading = read_frame(framer, &timing, &history);
        if (slip_detector_judge(detector, &history, reading) == VERDICT_SLIPPED)
            break;
        good = slip_detector_unease(detector) == 0 ? back : good;
    }
    if (back > most && slip_detector_unease(detector) < 0.25)
        good = most;
    else
        good = good > DOUBTED_FRAMES ? good - DOUBTED_FRAMES : 0;
    slip_detector_calm(detector);
    return timing_after(run->timing, -good);
}
