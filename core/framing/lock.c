#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/framing/framer_state.h"

#define FIRST_SURVEY_SAMPLES 4e6
#define SPARE_NODES 16 /* by which a search may move the timing, beside four frames */
#define LIVE_BUDGET (1 << 17)
#define PATIENT_BUDGET (1 << 22)
#define CONVINCING_FAULTS 3 /* alike, before it takes that for the reason */

int64_t lock_samples_for(const struct framer *framer, size_t frames)
{
    const size_t nodes = (frames + framer->drive.sync_frames + 4) * framer->demod.nodes;
    return (int64_t)((double)(nodes + SPARE_NODES) * framer->demod.nominal * (1 + MAX_CLOCK_FIT)) +
           4;
}

size_t lock_frames_wanted(const struct framer *framer)
{
    const size_t first = framer->lock.first_survey;
    const size_t frames = framer->status.ever_locked ? min_count(first, 2 * SEARCH_FRAMES) : first;
    return min_count(frames, lock_burst_frames(framer));
}

int64_t lock_need(const struct framer *framer)
{
    return framer->lock.from + lock_samples_for(framer, lock_frames_wanted(framer));
}

/* A window that failed may still have held the first frames. */
int64_t lock_oldest(const struct framer *framer)
{
    const int64_t behind = framer->lock.from - lock_samples_for(framer, SEARCH_FRAMES);
    return behind > framer->lock.earliest ? behind : framer->lock.earliest;
}

size_t lock_capacity(const struct framer *framer)
{
    return (size_t)(lock_samples_for(framer, framer->lock.first_survey) +
                    lock_samples_for(framer, SEARCH_FRAMES));
}

int64_t lock_burst_due(const struct framer *framer)
{
    const struct lock *lock = &framer->lock;
    if (framer->settings.placed || !has_bursts(framer))
        return lock->segment_first;
    const uint64_t frames = burst_of_position(framer, lock->burst).frames;
    return lock->burst + (lock->plays < framer->drive.repeats ? 0 : (int64_t)frames);
}

uint64_t lock_burst_frames(const struct framer *framer)
{
    const struct lock *lock = &framer->lock;
    return burst_of_position(framer, lock->afresh ? lock_burst_due(framer) : lock->burst).frames;
}

struct timing lock_timing_at(const struct framer *framer, int64_t sample, double later,
                             int64_t position)
{
    const bool known = framer->status.ever_locked;
    struct timing timing = {position, sample, 0,
                            known ? framer->slicer.timing.node : framer->demod.nominal,
                            framer->demod.nodes};
    timing_shift(&timing, later);
    return timing;
}

static void set_anchor(struct framer *framer, int kind, int64_t sample, double later)
{
    struct lock *lock = &framer->lock;
    const int64_t position = lock_burst_due(framer) - (int64_t)framer->drive.sync_frames;
    lock->anchor = (struct anchor){kind, lock_timing_at(framer, sample, later, position)};
    lock->from = lock->anchor.timing.whole > lock->from ? lock->anchor.timing.whole : lock->from;
}

void lock_init(struct framer *framer)
{
    const struct framer_settings *settings = &framer->settings;
    struct lock *lock = &framer->lock;
    /* A closed loop loses the survey's frames, and on call each is a call of its own. */
    const size_t fitting = settings->prompt && settings->placed
                               ? 0
                               : (size_t)(FIRST_SURVEY_SAMPLES / nominal_frame(framer));
    const size_t fewest = framer->demod.nodes > 500 ? SEARCH_FRAMES : 2 * SEARCH_FRAMES;
    lock->first_survey = max_count(fewest, min_count(MAX_SURVEY_FRAMES, fitting));
    lock->afresh = true;
    /* A closed loop plays the drive itself, so it is never far from where it should be. */
    const uint64_t budget = settings->prompt ? 0 : settings->live ? LIVE_BUDGET : PATIENT_BUDGET;
    search_init(&lock->search, &framer->drive, budget);
    response_meter_init(&lock->meter, framer->demod.nodes, framer->demod.nominal);
    if (!isnan(settings->start))
        set_anchor(framer, ANCHOR_START, 0, settings->start);
}

static void start_search(struct framer *framer, int64_t from, bool afresh)
{
    struct lock *lock = &framer->lock;
    if (lock->locked)
        lock->lost_at = framer->slicer.timing.position;
    lock->locked = false;
    lock->spent = has_placed_bursts(framer);
    lock->afresh = afresh;
    const int64_t start = framer->demod.store.start;
    lock->from = lock->earliest = lock->searched = from > start ? from : start;
    lock->anchor.kind = ANCHOR_NONE;
    if (framer->status.ever_locked) {
        memset(lock->faults, 0, sizeof lock->faults);
        lock->reported = 0;
    }
    lock->doubts = lock->search.swept = lock->search.attempts = lock->search.resting_until = 0;
}

void lock_lose(struct framer *framer, const char *reason)
{
    const struct timing *timing = &framer->slicer.timing;
    start_search(framer, timing->whole - (int64_t)timing->node, false);
    event_raise(framer->events, EVENT_WARNING, "unlocked", next_frame(framer),
                "lost the lock: %s; frames are not used until it is back", reason);
}

void lock_end_burst(struct framer *framer)
{
    const struct drive *drive = &framer->drive;
    const struct timing *timing = &framer->slicer.timing;
    /* A marker may come before the last burst's response has ended. */
    const double early = fmin(fmax(framer->lock.anchor_lag, 0), (double)timing->nodes) + 8;
    start_search(framer, timing_moved(*timing, -early).whole, true);
    if (framer->lock.spent)
        return;
    if (framer->repeats)
        framer->played_out = framer->lock.all_plays / drive->repeats >
                             burst_holding(&drive->bursts, drive->frames - 1).index;
    else
        framer->played_out = (uint64_t)lock_burst_due(framer) >= framer->task->length;
    if (drive->any_rest || drive->sync_frames > 0 || framer->settings.marker)
        return;
    const uint64_t duration = burst_of_position(framer, framer->lock.burst).frames + drive->rest;
    const int64_t left = framer->lock.burst + (int64_t)duration - timing->position;
    const struct timing next = timing_after(*timing, left);
    set_anchor(framer, ANCHOR_COUNT, next.whole, next.part);
}

void lock_begin_segment(struct framer *framer)
{
    const int64_t start = framer->demod.store.start;
    start_search(framer, start, true);
    framer->lock.spent = false;
    framer->lock.last_anchor.nodes = 0;
    framer->lock.may_have_missed = true;
    framer->lock.segment_first = framer->settings.placed ? (int64_t)framer->fed.position : 0;
    if (!isnan(framer->settings.start))
        set_anchor(framer, ANCHOR_START, start, framer->settings.start + framer->fed.lateness);
}

static bool is_flat(const struct demodulator *demod)
{
    const float *samples = store_at(&demod->store, 0, demod->first);
    for (int64_t i = 1; i < demod->end - demod->first; i++) {
        if (samples[i] != samples[0])
            return false;
    }
    return true;
}

static void count_play(struct framer *framer, int64_t burst)
{
    struct lock *lock = &framer->lock;
    lock->plays = burst == lock->burst ? lock->plays + 1 : 1;
    lock->all_plays++;
    lock->burst = burst;
}

/* It moves on by a whole number of frames and a half, so that either phase gets its turn. */
static void fail(struct framer *framer, enum lock_fault fault)
{
    struct lock *lock = &framer->lock;
    const size_t window = min_count(SEARCH_FRAMES, lock_burst_frames(framer));
    lock->from += (int64_t)((floor(0.75 * (double)window) + 0.5) * nominal_frame(framer)) + 1;
    lock->anchor.kind = ANCHOR_NONE;
    if (framer->status.refused)
        memset(lock->faults, 0, sizeof lock->faults);
    if (++lock->faults[fault] < CONVINCING_FAULTS || fault != usual_fault(lock) ||
        lock->reported & 1u << fault ||
        (framer->status.ever_locked && lock->afresh && fault < FAULT_UNSTEADY))
        return;
    lock->reported |= 1u << fault;
    char reason[sizeof(struct event){0}.message];
    framer_explain(framer, reason, sizeof reason);
    const bool clipped =
        store_marks(&framer->demod.store, framer->demod.first, framer->demod.end) & FRAME_CLIPPED;
    event_raise(framer->events, EVENT_WARNING, "no_lock", next_frame(framer), "no lock yet%s: %s",
                clipped ? ", and the ADC is clipping" : "", reason);
}

static void announce_first(struct framer *framer, const struct sighting *sighting,
                           const struct timing *first)
{
    const struct node_cut *cut = &framer->slicer.cut;
    const struct timing opening =
        timing_after(*first, -first->position - (int64_t)framer->drive.sync_frames);
    const double samples =
        timing_since(&opening, 0) + (cut->window_end - 0.95) * first->node - framer->lock.marked_at;
    char latency[48] = "";
    if (samples > -1 - first->node && (!has_bursts(framer) || framer->lock.burst == 0)) {
        framer->status.latency = fmax(samples, 0) / framer->settings.sample_rate;
        snprintf(latency, sizeof latency, ", with a latency of %.4g s", framer->status.latency);
    }
    event_raise(
        framer->events, EVENT_INFO, "locked", 0,
        "locked at frame %" PRId64 " of the drive%s%s; the ADC's clock is off by %+.1f ppm, "
        "and each node is averaged from %.2f to %.2f",
        first->position, framer->status.inverted ? ", inverted" : "", latency,
        (first->node / framer->demod.nominal - 1) * 1e6, cut->window_start, cut->window_end);
    if (!framer->slicer.tracking)
        event_raise(
            framer->events, EVENT_WARNING, "untracked", 0,
            "the trace %s, so the clock is not followed and no slip would show; the ADC "
            "and the DAC must share a clock",
            framer->drive.bursts.shortest < SHORT_BURST
                ? "comes in bursts too short to show their timing"
            : sighting->responds
                ? "shows no timing"
                : "is short or does not follow the input (check the rates and drive.nodes)");
}

/* Frame numbers never go back, and in a loop they keep their place in the period. Frames that are
 * played a second time would be no test, so they come without their targets. */
static struct timing renumber(struct framer *framer, struct timing next)
{
    struct slicer *slicer = &framer->slicer;
    const int64_t behind = slicer->timing.position - next.position;
    const int64_t period = (int64_t)framer->task->period, lost_at = framer->lock.lost_at;
    if (behind <= 0 || framer->repeats)
        return next;
    if (period > 0 && !framer->settings.prompt) {
        const int64_t turns =
            (behind + period - 1 - (framer->lock.afresh ? 0 : period / 2)) / period;
        next.position += turns * period;
        slicer->good_from += turns * period;
        return timing_after(next, behind > turns * period ? behind - turns * period : 0);
    }
    slicer->offset -= behind;
    const int64_t used = lost_at < slicer->timing.position ? lost_at : slicer->timing.position;
    slicer->seen_until = used > slicer->seen_until ? used : slicer->seen_until;
    if (slicer->good_from < lost_at - FEWEST_FRAMES)
        event_raise(framer->events, EVENT_WARNING, "drive_restarted",
                    next_frame(framer) - (uint64_t)behind,
                    "the drive started again after %" PRId64 " frames, and frames that came before "
                    "are not learned or scored; set drive.repeats to average them, or task.period "
                    "if it is a loop",
                    lost_at);
    return next;
}

static void resume(struct framer *framer, struct timing first)
{
    struct slicer *slicer = &framer->slicer;
    struct lock *lock = &framer->lock;
    const struct timing old = slicer->timing;
    const double lost = -timing_lag(&old, &first) * old.node;
    if (!lock->afresh && lost > 0.5)
        framer->status.lost_samples += (uint64_t)llrint(lost);
    /* Lost samples can hide that our own DAC ran dry, which leaves the bench another past. */
    if (lock->afresh || lock->broken || lost < -old.node || framer->settings.own_drive)
        slicer->due = FRAME_TRIAL;
    struct timing next = first;
    if (is_coasting(framer)) {
        next = timing_from(first, old.whole, old.part - old.node / 2);
        next = timing_after(next, next.position < 0 ? -next.position : 0);
    }
    slicer_move(framer, renumber(framer, next));
    const int64_t unusable = slicer->good_from - slicer->timing.position;
    if (!lock->afresh)
        event_raise(framer->events, EVENT_INFO, "locked",
                    next_frame(framer) + (uint64_t)(unusable > 0 ? unusable : 0),
                    "locked again at frame %" PRId64 " of the drive%s, which is %.0f samples %s",
                    first.position, framer->status.inverted ? ", inverted" : "", fabs(lost),
                    lost < 0 ? "late" : "early");
}

/* An anchor vouches for every frame after it. Otherwise the slip detector must. */
static struct timing first_frame(struct framer *framer, const struct sighting *sighting)
{
    const struct frame_run *run = &sighting->clock.run;
    const int64_t middle = run->timing.position + (int64_t)run->frames / 2;
    const int64_t opening = framer->settings.placed
                                ? framer->lock.segment_first
                                : (int64_t)burst_of_position(framer, middle).first;
    const double lead = framer->slicer.parts->start * run->timing.node;
    struct timing earliest = timing_from(run->timing, framer->demod.first, -1.01 - lead);
    if (earliest.position < opening)
        earliest = timing_after(earliest, opening - earliest.position);
    const bool vouched = sighting->anchor.kind >= ANCHOR_MARKER ||
                         (sighting->anchor.kind == ANCHOR_SILENCE && framer->demod.smooth &&
                          !framer->status.ever_locked);
    return vouched ? earliest : acquire_first_frame(framer, run, earliest);
}

static void take_lock(struct framer *framer, const struct sighting *sighting)
{
    struct slicer *slicer = &framer->slicer;
    struct lock *lock = &framer->lock;
    struct timing first = first_frame(framer, sighting);
    slicer->good_from = first.position;
    if (framer->status.ever_locked) {
        const bool again = lock->afresh || first.position < lock->lost_at - FEWEST_FRAMES;
        lock->afresh |= sighting->anchor.kind >= ANCHOR_MARKER;
        resume(framer, first);
        lock->afresh |= again;
    } else {
        if (framer->settings.prompt && framer->demod.store.end >= lock_need(framer))
            first = timing_from(first, framer->demod.end, -timing_frame(&first) - 3);
        slicer->offset = slicer->seen_from = slicer->seen_until = first.position;
        slicer->due = has_bursts(framer) ? FRAME_TRIAL : 0;
        slicer_move(framer, first);
    }
    slicer->good_until = INT64_MAX;
    slicer->settled_from = SETTLING + (has_bursts(framer) ? 0 : lock->segment_first);
    if (has_bursts(framer)) {
        const int64_t position = slicer->timing.position > slicer->good_from
                                     ? slicer->timing.position
                                     : slicer->good_from;
        const struct burst burst = burst_of_position(framer, position);
        if (lock->afresh || (int64_t)burst.first != lock->burst)
            count_play(framer, (int64_t)burst.first);
        else if (framer->drive.bursts.trials) /* a lock within one does not make it two */
            slicer->due = 0;
        slicer->settled_from += (int64_t)burst.first;
        const uint64_t left = framer->drive.frames - burst.first; /* huge if it has passed them */
        slicer->good_until =
            (int64_t)(burst.first + min_count(burst.frames, left ? left : COUNT_UNSET));
    }
    if (!framer->status.ever_locked)
        announce_first(framer, sighting, &first);
    tracker_start(&slicer->tracker, sighting->clock.scatter);
    slicer->readings = 0;
    slicer->retractable = false;
    slicer->corrected_at = slicer->timing.position;
    lock->locked = framer->status.ever_locked = true;
    lock->afresh = lock->broken = false;
}

static void flag_burst(struct framer *framer)
{
    framer->slicer.good_from = framer->slicer.good_until;
    event_raise(framer->events, EVENT_WARNING, "unlocked", next_frame(framer),
                "this burst's trace does not follow its drive, so its frames are not used; check "
                "the light, and that the capture is triggered by this burst");
}

void lock_refuse(struct framer *framer, enum lock_fault fault)
{
    framer->lock.refusal = framer->lock.refusal ?: fault;
    framer->status.refused = true;
}

/* Looks through the samples that it has not yet, for a marker or else a sync pattern. */
static bool find_anchor(struct framer *framer)
{
    struct lock *lock = &framer->lock;
    struct demodulator *demod = &framer->demod;
    const bool marker = framer->settings.marker;
    const int64_t from = lock->searched > demod->first ? lock->searched : demod->first;
    const int64_t to = demod->end - (marker ? 0 : (int64_t)(SYNC_NODES * demod->nominal));
    if ((!marker && framer->drive.sync_frames == 0) || (!lock->afresh && !has_bursts(framer)) ||
        to <= from)
        return false;
    const double at = marker ? search_marker(&lock->search, demod, from, to)
                             : search_sync(&lock->search, demod, from, to);
    /* The stretches overlap, since an edge needs the samples before it. */
    lock->searched = to - (int64_t)fmin((double)(to - from) / 2, 8 * demod->nominal);
    if (isnan(at))
        return false;
    set_anchor(framer, marker ? ANCHOR_MARKER : ANCHOR_SYNC, from, at);
    lock_allow_for_missed_anchors(framer);
    lock->searched = lock->anchor.timing.whole + (marker ? 1 : lock_samples_for(framer, 0));
    if (marker && !framer->status.ever_locked)
        lock->marked_at = (double)from + at;
    return true;
}

bool lock_step(struct framer *framer)
{
    struct lock *lock = &framer->lock;
    struct demodulator *demod = &framer->demod;
    const int64_t oldest = lock_oldest(framer), need = lock_need(framer);
    demod->first = oldest > demod->store.start ? oldest : demod->store.start;
    demod->end = need < demod->store.end ? need : demod->store.end;
    if (lock->anchor.kind == ANCHOR_NONE && find_anchor(framer))
        return true;
    const struct anchor anchor = lock->anchor;
    const size_t fewest = anchor.kind == ANCHOR_NONE
                              ? min_count(FEWEST_FRAMES, lock_burst_frames(framer))
                              : framer->drive.sync_frames;
    if (demod->end < need &&
        (double)(demod->end - lock->from) < ((double)fewest + 0.5) * nominal_frame(framer))
        return false;

    struct attempt attempt = {framer, FAULT_FLAT};
    lock->search.attempts++;
    lock->meter.refusals = lock->faults[FAULT_MASK_DOUBTFUL] + lock->faults[FAULT_MASK_WRONG];
    bool found = !is_flat(demod) && attempt_lock(&attempt, anchor);
    if (found && !attempt.known) {
        attempt.fault = acquire_settle(framer, &attempt.sighting);
        found = attempt.fault == FAULT_NONE;
        framer->status.inverted = lock->inverted = attempt.sighting.mask.inverted;
    } else if (found && attempt.sighting.clock.run.frames > 0) {
        framer->status.inverted = lock->inverted != attempt.sighting.clock.inverted;
    }
    if (found) {
        take_lock(framer, &attempt.sighting);
        if (attempt.absent)
            flag_burst(framer);
        return true;
    }
    /* No search must stand in for what the user has said. */
    framer->status.refused |= !framer->status.ever_locked &&
                              (anchor.kind == ANCHOR_START || attempt.fault >= FAULT_LATE_START);
    if (framer->status.ever_locked && anchor.kind != ANCHOR_NONE && has_bursts(framer))
        count_play(framer, lock_burst_due(framer));
    fail(framer, attempt.fault);
    lock->spent = has_placed_bursts(framer) && anchor.kind != ANCHOR_NONE;
    return true;
}
