/* Where to look for the drive, and in which order. */
#include "core/framing/framer_state.h"

#define MOST_DOUBTS 3 /* each further try would be another chance for a look-alike */

/* The end of a silence is where the first input that is not 0 arrives, if that is large enough to
 * be sure that it showed. */
static struct anchor silence_anchor(struct framer *framer, int64_t from)
{
    struct demodulator *demod = &framer->demod;
    const int64_t first = lock_burst_due(framer);
    float inputs[SEARCH_FRAMES], peak = 0;
    input_tap_read(&demod->tap, first, SEARCH_FRAMES, inputs);
    for (size_t i = 0; i < SEARCH_FRAMES; i++)
        peak = fmaxf(peak, fabsf(inputs[i]));
    int64_t shown = 0;
    while (shown + 1 < SEARCH_FRAMES && fabsf(inputs[shown]) < 1e-3F * peak)
        shown++;
    const int64_t to = framer->lock.from + lock_samples_for(framer, SEARCH_FRAMES);
    const double end =
        search_end_of_silence(demod, 0, from, to, demod->smooth ? fabsf(inputs[shown]) / peak : 1);
    if (isnan(end) || framer->drive.sync_frames > 0)
        return (struct anchor){ANCHOR_NONE};
    return (struct anchor){ANCHOR_SILENCE, lock_timing_at(framer, from, end - 1, first + shown)};
}

static bool try_place(struct attempt *attempt, struct timing timing, size_t frames, bool middle,
                      struct anchor anchor)
{
    struct framer *framer = attempt->framer;
    const size_t most =
        min_count(demodulator_frames(&framer->demod, &timing), lock_frames_wanted(framer));
    const struct frame_run rough = {timing, min_count(frames, most)};
    struct sighting sighting = {.anchor = anchor};
    const bool again = framer->status.ever_locked;
    const bool sure = !framer->demod.smooth || anchor.kind != ANCHOR_NONE;
    if (again && framer->slicer.tracking && rough.frames >= FEWEST_FRAMES &&
        (sure || framer->lock.doubts < MOST_DOUBTS || framer->settings.prompt))
        attempt->known = acquire_again(framer, &rough, most, &sighting);
    enum lock_fault fault = attempt->known ? FAULT_NONE : FAULT_NO_RESPONSE;
    if (!attempt->known && (sure || framer->settings.own_drive) &&
        (framer->settings.placed || !(again && isnan(framer->slicer.cut.edge))))
        fault = acquire_examine(framer, rough, middle ? rough.frames / 2 : 0, most, &sighting);
    if (fault > attempt->fault) {
        attempt->fault = fault;
        attempt->sighting = sighting;
    }
    return fault == FAULT_NONE;
}

static void list_hints(const struct framer *framer, int64_t hints[SEARCH_HINTS])
{
    const struct lock *lock = &framer->lock;
    const int64_t elapsed = llrint((double)lock->from / nominal_frame(framer));
    const bool again = framer->status.ever_locked;
    hints[0] = !again         ? elapsed
               : lock->afresh ? (has_bursts(framer) ? lock_burst_due(framer) : lock->lost_at)
                              : timing_from(framer->slicer.timing, lock->from, 0).position;
    hints[1] = 0;
    hints[2] = again ? lock->lost_at : 0;
}

static bool try_searching(struct attempt *attempt)
{
    struct framer *framer = attempt->framer;
    struct demodulator *demod = &framer->demod;
    struct lock *lock = &framer->lock;
    const struct anchor none = {ANCHOR_NONE};
    const size_t window = min_count(SEARCH_FRAMES, lock_burst_frames(framer));
    int64_t hints[SEARCH_HINTS];
    list_hints(framer, hints);
    struct frame_run run = {lock_timing_at(framer, lock->from, 0, hints[0])};
    /* A smooth input shows nothing from a quarter of a cycle off, so each attempt is a little
     * later. */
    const bool own = demod->smooth && framer->settings.own_drive;
    run.timing.position -= own ? (int64_t)((lock->search.attempts - 1) % 8) : 0;
    if (!own && try_place(attempt, run.timing, window, false, none))
        return true;
    int64_t from = demod->first;
    for (int tries = demod->smooth ? MOST_DOUBTS : 1; tries > 0; tries--) {
        const struct anchor silence = silence_anchor(framer, from);
        if (silence.kind == ANCHOR_NONE)
            break;
        if ((!demod->smooth && try_place(attempt, silence.timing, window, false, silence)) ||
            try_place(attempt, silence.timing, demod->longest, false, silence))
            return true;
        from = silence.timing.whole;
    }
    if (own)
        return try_place(attempt, run.timing, demod->longest, false, none);
    /* A faint response needs a long run, and a short burst a short one. */
    const size_t held =
        min_count(demodulator_frames(demod, &run.timing), lock_frames_wanted(framer));
    const size_t lengths[] = {min_count(window, held), min_count(demod->longest, held)};
    for (size_t i = 0; i < 2 && !demod->smooth; i++) {
        run.frames = lengths[i];
        const bool last = lengths[i] == lengths[1];
        if (run.frames >= FEWEST_FRAMES &&
            search_position(&lock->search, demod, &run, hints, last) &&
            try_place(attempt, run.timing, run.frames, true, none))
            return true;
        if (last)
            break;
    }
    return false;
}

/* The frames after an anchor, just as it gives them. */
static struct sighting as_given(struct framer *framer, struct anchor anchor)
{
    double lag = anchor.kind == ANCHOR_COUNT ? 0 : framer->lock.anchor_lag;
    if (anchor.kind == ANCHOR_SYNC)
        lag += acquire_sync_onset(framer, &anchor.timing);
    const struct timing first = timing_after(anchor.timing, (int64_t)framer->drive.sync_frames);
    return (struct sighting){{{timing_moved(first, lag)}, sqrt(framer->slicer.tracker.scatter)},
                             anchor};
}

/* Another burst's trace shows the mask too, and by chance can be tracked. But it has no onset. */
static bool follows_its_input(const struct framer *framer, const struct sighting *sighting)
{
    return sighting->tracked &&
           (!isnan(sighting->onset) || framer->demod.smooth || framer->demod.tap.products);
}

/* A later burst, whose response may be too short or too faint to show its own timing. */
static bool try_next_anchor(struct attempt *attempt, struct anchor anchor)
{
    struct framer *framer = attempt->framer;
    const struct sighting given = as_given(framer, anchor);
    const struct timing *timing = &given.clock.run.timing;
    const uint64_t left = framer->drive.frames - (uint64_t)timing->position;
    const size_t frames = min_count(min_count(lock_burst_frames(framer), left),
                                    demodulator_frames(&framer->demod, timing));
    const bool testable = framer->slicer.tracking && frames >= SHORT_BURST;
    const bool placed = framer->settings.placed;
    if (testable || (!has_bursts(framer) && !placed)) {
        if (try_place(attempt, *timing, min_count(frames, 2 * SEARCH_FRAMES), false, anchor))
            return true;
        if (!placed)
            return try_searching(attempt);
        /* In a new way, as after a change of attributes. */
        if (framer->slicer.tracking ? follows_its_input(framer, &attempt->sighting)
                                    : attempt->sighting.responds)
            return true;
        if (!has_bursts(framer))
            return false;
    }
    attempt->sighting = given;
    attempt->known = true;
    attempt->absent = testable;
    return true;
}

/* A square-law detector hides the signs of the input and of the mask, but not in the input's
 * product with an echo. So that may show the clock far better. */
static void try_products(struct attempt *attempt, struct timing timing, struct anchor anchor)
{
    struct demodulator *demod = &attempt->framer->demod;
    struct attempt products = {attempt->framer, FAULT_FLAT};
    const struct sighting *own = &attempt->sighting, *other = &products.sighting;
    demod->tap.products = true;
    try_place(&products, timing, demod->longest, false, anchor);
    demod->tap.products =
        other->tracked && (!own->tracked || other->clock.scatter < own->clock.scatter / 2);
    if (demod->tap.products)
        *attempt = products;
}

/* The response may better an anchor, or prove it wrong. If it does neither, the anchor stands. */
static bool try_first_anchor(struct attempt *attempt, struct anchor anchor)
{
    struct framer *framer = attempt->framer;
    const struct timing timing = timing_after(anchor.timing, (int64_t)framer->drive.sync_frames);
    const bool smooth = framer->demod.smooth, known = framer->settings.start_known;
    const bool verified = try_place(attempt, timing, framer->demod.longest, false, anchor);
    struct sighting *given = &attempt->sighting;
    const bool testable = given->clock.run.frames >= SHORT_BURST && !has_short_trials(framer);
    /* A smooth input fits the mask a frame off too, so there only the silence before it can tell.
     */
    const bool doubted = smooth ? anchor.kind != ANCHOR_SYNC : !verified && isnan(given->onset);
    struct attempt blind = {framer};
    if (doubted && testable && !known)
        try_searching(&blind);
    struct sighting *seen = &blind.sighting;
    const bool plain =
        blind.fault == FAULT_NONE || (blind.fault >= FAULT_MASK_DOUBTFUL && !isnan(seen->onset));
    if (plain && anchor.kind == ANCHOR_SYNC && has_bursts(framer) && !framer->settings.placed &&
        !framer->drive.bursts.trials) {
        /* The pattern opened a later burst than the first. */
        const double frames =
            timing_lag(&seen->clock.run.timing, &anchor.timing) / (double)timing.nodes;
        const uint64_t burst = framer->drive.bursts.longest;
        anchor.timing.position += (int64_t)burst * llrint(frames / (double)burst);
        attempt->fault = FAULT_FLAT;
        try_place(attempt, timing_after(anchor.timing, (int64_t)framer->drive.sync_frames),
                  framer->demod.longest, false, anchor);
    } else if (plain && anchor.kind != ANCHOR_SYNC) {
        *given = *seen;
        given->onset = fmin(seen->onset, seen->anchor.kind == ANCHOR_SILENCE ? seen->given : NAN);
        given->anchor = anchor;
        anchor.timing.node = seen->clock.run.timing.node;
        given->given = timing_lag(&seen->clock.run.timing, &anchor.timing);
    } else if (!verified && !smooth && !(given->tracked && given->clock.scatter < 0.05)) {
        try_products(attempt, timing, anchor);
    }
    /* Noise can make a marker rise, and a sync pattern may open another burst than the first. */
    const bool trusted =
        (anchor.kind == ANCHOR_START && !known) ||
        (anchor.kind == ANCHOR_SYNC && (!has_bursts(framer) || framer->settings.placed));
    if (!given->responds && testable && !trusted)
        return false;
    /* A clock that is too far off to follow looks just like a trace that shows none. */
    const bool could_track =
        testable && given->clock.run.frames >= SEARCH_FRAMES && framer->demod.nominal >= 2;
    if (given->tracked || !could_track || known || framer->settings.trusting)
        return true;
    attempt->fault = FAULT_NO_CLOCK;
    return false;
}

bool attempt_lock(struct attempt *attempt, struct anchor anchor)
{
    const struct framer *framer = attempt->framer;
    const bool again = framer->status.ever_locked;
    if (anchor.kind != ANCHOR_NONE)
        return again ? try_next_anchor(attempt, anchor) : try_first_anchor(attempt, anchor);
    if (!has_placed_bursts(framer) &&
        (again || framer->drive.sync_frames == 0 || framer->settings.marker))
        return try_searching(attempt);
    attempt->fault = FAULT_NO_SYNC;
    return false;
}
