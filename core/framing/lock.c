#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/framing/framer_state.h"

#define FIRST_SURVEY_SAMPLES 4e6
#define SPARE_NODES 16 /* by which a search may move the timing, beside four frames */
#define LIVE_BUDGET (1 << 17)
#define PATIENT_BUDGET (1 << 22)
#define CONVINCING_FAULTS 3 /* alike, before it takes that for the reason */
#define MOST_DOUBTS 3       /* each further try would be another chance for a look-alike */

static bool has_bursts(const struct framer *framer)
{
    return framer->drive.burst != COUNT_UNSET;
}

/* Enough samples to hold so many frames after any sync pattern, whatever the clock. */
static int64_t samples_for(const struct framer *framer, size_t frames)
{
    const size_t nodes = (frames + framer->drive.sync_frames + 4) * framer->demod.nodes;
    return (int64_t)((double)(nodes + SPARE_NODES) * framer->demod.nominal * (1 + MAX_CLOCK_FIT)) +
           4;
}

static size_t frames_wanted(const struct framer *framer)
{
    const size_t first = framer->lock.first_survey;
    const size_t frames = framer->status.ever_locked ? min_count(first, 2 * SEARCH_FRAMES) : first;
    return min_count(frames, max_count(framer->drive.burst, FEWEST_FRAMES));
}

int64_t lock_need(const struct framer *framer)
{
    return framer->lock.from + samples_for(framer, frames_wanted(framer));
}

/* A window that failed may still have held the first frames. */
int64_t lock_oldest(const struct framer *framer)
{
    const int64_t behind = framer->lock.from - samples_for(framer, SEARCH_FRAMES);
    return behind > framer->lock.earliest ? behind : framer->lock.earliest;
}

size_t lock_capacity(const struct framer *framer)
{
    return (size_t)(samples_for(framer, framer->lock.first_survey) +
                    samples_for(framer, SEARCH_FRAMES));
}

/* The first frame of the burst that should come next. */
static int64_t burst_due(const struct framer *framer)
{
    const struct lock *lock = &framer->lock;
    if (!has_bursts(framer))
        return 0;
    return lock->burst + (lock->plays < framer->drive.repeats ? 0 : (int64_t)framer->drive.burst);
}

static struct timing timing_at(const struct framer *framer, int64_t sample, double later,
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
    const int64_t position = burst_due(framer) - (int64_t)framer->drive.sync_frames;
    lock->anchor = (struct anchor){kind, timing_at(framer, sample, later, position)};
    lock->from = lock->anchor.timing.whole > lock->from ? lock->anchor.timing.whole : lock->from;
}

void lock_init(struct framer *framer)
{
    const struct framer_settings *settings = &framer->settings;
    struct lock *lock = &framer->lock;
    const size_t fitting = (size_t)(FIRST_SURVEY_SAMPLES / nominal_frame(framer));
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
    if (framer->repeats)
        framer->played_out = framer->lock.all_plays * drive_cycle(drive) >= drive_duration(drive);
    else
        framer->played_out = (uint64_t)burst_due(framer) >= framer->task->length;
    if (drive->rest == COUNT_UNSET || drive->sync_frames > 0 || framer->settings.marker)
        return;
    const int64_t left = framer->lock.burst + (int64_t)drive_cycle(drive) - timing->position;
    const struct timing next = timing_after(*timing, left);
    set_anchor(framer, ANCHOR_COUNT, next.whole, next.part);
}

void lock_begin_segment(struct framer *framer)
{
    const int64_t start = framer->demod.store.start;
    start_search(framer, start, true);
    if (!isnan(framer->settings.start))
        set_anchor(framer, ANCHOR_START, start, framer->settings.start);
}

/* The furthest that attempts get. Chance alone makes a few of them find the drive unsteady. */
static enum lock_fault usual_fault(const struct lock *lock)
{
    uint64_t total = 0;
    for (enum lock_fault fault = FAULT_NO_RESPONSE; fault < FAULT_NONE; fault++)
        total += lock->faults[fault];
    enum lock_fault usual = FAULT_NONE - 1;
    while (usual > FAULT_TOO_SHORT &&
           lock->faults[usual] <= (usual == FAULT_UNSTEADY ? total / 5 : 0))
        usual--;
    return usual;
}

void framer_explain(const struct framer *framer, char *text, size_t size)
{
    static const char *const reasons[] = {
        [FAULT_TOO_SHORT] = "the trace is too short; capture more, and check source.rate",
        [FAULT_FLAT] = "the trace is flat; check the light, the cables and the channel",
        [FAULT_NO_RESPONSE] = "the trace does not follow the task's input; check that the drive is "
                              "playing with the same seed and task, that the light is on, and "
                              "source.rate, drive.rate and drive.nodes, to 0.05%",
        [FAULT_UNSTEADY] = "the drive is never steadily in the trace for 100 frames; look for "
                           "lost samples or much noise, and check source.rate and drive.nodes",
        [FAULT_NO_ONSET] = "the trace does not show when an input first arrives, as the input is "
                           "too smooth or the response too faint",
        [FAULT_MASK_DOUBTFUL] = "the trace follows the task's input, but does not prove the mask, "
                                "as with few nodes or a strongly nonlinear bench",
        [FAULT_MASK_WRONG] = "the trace follows the task's input, but not through this mask, or "
                             "not in a simple way; check source.seed, drive.mask and "
                             "drive.mask_file",
        [FAULT_OTHER_CUT] = "this capture does not show the timing that the weights were trained "
                            "with; give it in the same way as then, or train again",
    };
    enum lock_fault fault = usual_fault(&framer->lock);
    if (fault == FAULT_LATE_START) {
        snprintf(text, size,
                 "source.start is at least %.1f samples after the trace responds, so frames would "
                 "see later inputs; give where the response first moves, or leave the key out",
                 framer->lock.late_samples);
        return;
    }
    if (fault >= FAULT_NO_RESPONSE && fault <= FAULT_UNSTEADY && framer->demod.smooth &&
        !framer->settings.start_known)
        fault = FAULT_NO_ONSET;
    const char *cure =
        framer->drive.sync_frames
            ? ". The capture must hold the sync pattern, which was not found for this mask"
        : framer->settings.marker ? ". The marker must rise within the capture, or "
                                    "else give source.start"
                                  : ". For any response, give the timing with "
                                    "source.start or source.marker, or write the "
                                    "drive with drive.sync: true";
    const bool curable = fault != FAULT_FLAT && fault < FAULT_LATE_START &&
                         isnan(framer->settings.start) && !framer->status.refused;
    snprintf(text, size, "%s%s", reasons[fault], curable ? cure : "");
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
    const size_t window = min_count(SEARCH_FRAMES, framer->drive.burst);
    lock->from += (int64_t)(((double)(3 * window / 4) + 0.5) * nominal_frame(framer)) + 1;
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
        event_raise(framer->events, EVENT_WARNING, "untracked", 0,
                    "the trace %s, so the clock is not followed and no slip would show; the ADC "
                    "and the DAC must share a clock",
                    sighting->responds ? "shows no timing"
                                       : "is short or does not follow the input");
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
    if (lock->afresh || lock->broken || lost < -old.node)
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
    const int64_t opening =
        has_bursts(framer) && middle > 0 ? middle - middle % (int64_t)framer->drive.burst : 0;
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
    slicer->settled_from = SETTLING;
    if (has_bursts(framer)) {
        const int64_t position = slicer->timing.position > slicer->good_from
                                     ? slicer->timing.position
                                     : slicer->good_from;
        const int64_t burst = position - position % (int64_t)framer->drive.burst;
        if (lock->afresh || burst != lock->burst)
            count_play(framer, burst);
        slicer->settled_from += burst;
        const uint64_t left =
            framer->drive.frames - (uint64_t)burst; /* huge if it has passed them */
        slicer->good_until =
            burst + (int64_t)min_count(framer->drive.burst, left ? left : COUNT_UNSET);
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
    lock->searched = lock->anchor.timing.whole + (marker ? 1 : samples_for(framer, 0));
    if (marker && !framer->status.ever_locked)
        lock->marked_at = (double)from + at;
    return true;
}

/* The end of a silence is where the first input that is not 0 arrives, if that is large enough to
 * be sure that it showed. */
static struct anchor silence_anchor(struct framer *framer, int64_t from)
{
    struct demodulator *demod = &framer->demod;
    const int64_t first = burst_due(framer);
    float inputs[SEARCH_FRAMES], peak = 0;
    input_tap_read(&demod->tap, first, SEARCH_FRAMES, inputs);
    for (size_t i = 0; i < SEARCH_FRAMES; i++)
        peak = fmaxf(peak, fabsf(inputs[i]));
    int64_t shown = 0;
    while (shown + 1 < SEARCH_FRAMES && fabsf(inputs[shown]) < 1e-3F * peak)
        shown++;
    const int64_t to = framer->lock.from + samples_for(framer, SEARCH_FRAMES);
    const double end =
        search_end_of_silence(demod, 0, from, to, demod->smooth ? fabsf(inputs[shown]) / peak : 1);
    if (isnan(end) || framer->drive.sync_frames > 0)
        return (struct anchor){ANCHOR_NONE};
    return (struct anchor){ANCHOR_SILENCE, timing_at(framer, from, end - 1, first + shown)};
}

/* One attempt at a lock, which tries ever less likely places. */
struct attempt {
    struct framer *framer;
    enum lock_fault fault;    /* of the place that got furthest */
    struct sighting sighting; /* of that */
    bool known;               /* it is the response that an earlier lock has learned */
};

static bool try_place(struct attempt *attempt, struct timing timing, size_t frames, bool middle,
                      struct anchor anchor)
{
    struct framer *framer = attempt->framer;
    const size_t most =
        min_count(demodulator_frames(&framer->demod, &timing), frames_wanted(framer));
    const struct frame_run rough = {timing, min_count(frames, most)};
    struct sighting sighting = {.anchor = anchor};
    const bool again = framer->status.ever_locked;
    const bool sure = !framer->demod.smooth || anchor.kind != ANCHOR_NONE;
    if (again && framer->slicer.tracking && rough.frames >= FEWEST_FRAMES &&
        (sure || framer->lock.doubts < MOST_DOUBTS || framer->settings.prompt))
        attempt->known = acquire_again(framer, &rough, most, &sighting);
    enum lock_fault fault = attempt->known ? FAULT_NONE : FAULT_NO_RESPONSE;
    if (!attempt->known && (sure || framer->settings.own_drive) &&
        !(again && isnan(framer->slicer.cut.edge)))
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
               : lock->afresh ? (has_bursts(framer) ? burst_due(framer) : lock->lost_at)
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
    const size_t window = min_count(SEARCH_FRAMES, max_count(framer->drive.burst, FEWEST_FRAMES));
    int64_t hints[SEARCH_HINTS];
    list_hints(framer, hints);
    struct frame_run run = {timing_at(framer, lock->from, 0, hints[0])};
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
    const size_t held = min_count(demodulator_frames(demod, &run.timing), frames_wanted(framer));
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

/* A later burst, whose response may be too short or too faint to show its own timing. */
static bool try_next_anchor(struct attempt *attempt, struct anchor anchor)
{
    struct framer *framer = attempt->framer;
    const struct sighting given = as_given(framer, anchor);
    const struct timing *timing = &given.clock.run.timing;
    const uint64_t left = framer->drive.frames - (uint64_t)timing->position;
    const size_t frames =
        min_count(min_count(framer->drive.burst, left), demodulator_frames(&framer->demod, timing));
    if (!has_bursts(framer) || (framer->slicer.tracking && frames >= 2 * FEWEST_FRAMES))
        return try_place(attempt, *timing, min_count(frames, 2 * SEARCH_FRAMES), false, anchor) ||
               try_searching(attempt);
    attempt->sighting = given;
    attempt->known = true;
    return true;
}

/* The response may better an anchor, or prove it wrong. If it does neither, the anchor stands. */
static bool try_first_anchor(struct attempt *attempt, struct anchor anchor)
{
    struct framer *framer = attempt->framer;
    const struct timing timing = timing_after(anchor.timing, (int64_t)framer->drive.sync_frames);
    const bool marker = anchor.kind == ANCHOR_MARKER;
    struct attempt blind = {framer};
    if (marker && framer->demod.smooth && try_searching(&blind)) {
        *attempt = blind;
        return true;
    }
    if (try_place(attempt, timing, framer->demod.longest, false, anchor))
        return true;
    struct sighting *given = &attempt->sighting;
    const bool testable = given->clock.run.frames >= 2 * FEWEST_FRAMES;
    if (isnan(given->onset) && testable && !framer->demod.smooth && !framer->settings.start_known) {
        struct sighting *seen = &blind.sighting;
        try_searching(&blind);
        const bool plain = blind.fault >= FAULT_MASK_DOUBTFUL && seen->anchor.kind == ANCHOR_NONE;
        if (blind.fault == FAULT_NONE && anchor.kind != ANCHOR_START) {
            *attempt = blind;
        } else if (anchor.kind == ANCHOR_SYNC && plain && has_bursts(framer)) {
            const double frames =
                timing_lag(&seen->clock.run.timing, &anchor.timing) / (double)anchor.timing.nodes;
            anchor.timing.position +=
                (int64_t)framer->drive.burst * llrint(frames / (double)framer->drive.burst);
            attempt->fault = FAULT_FLAT;
            try_place(attempt, timing_after(anchor.timing, (int64_t)framer->drive.sync_frames),
                      framer->demod.longest, false, anchor);
        } else if (anchor.kind != ANCHOR_SYNC && (plain || blind.fault == FAULT_NONE)) {
            *given = *seen;
            given->anchor = anchor;
            given->given = timing_lag(&seen->clock.run.timing, &anchor.timing);
        }
    }
    /* Noise can make a marker rise, and a sync pattern may open another burst than the first. */
    const bool trusted = anchor.kind == ANCHOR_START && !framer->settings.start_known;
    return given->responds || !testable || trusted;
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
    const size_t fewest = anchor.kind == ANCHOR_NONE ? FEWEST_FRAMES : framer->drive.sync_frames;
    if ((double)(demod->end - lock->from) < ((double)fewest + 0.5) * nominal_frame(framer))
        return false;

    struct attempt attempt = {framer, FAULT_FLAT};
    lock->search.attempts++;
    bool found =
        !is_flat(demod) && (anchor.kind == ANCHOR_NONE   ? try_searching(&attempt)
                            : framer->status.ever_locked ? try_next_anchor(&attempt, anchor)
                                                         : try_first_anchor(&attempt, anchor));
    if (found && !attempt.known) {
        attempt.fault = acquire_settle(framer, &attempt.sighting);
        found = attempt.fault == FAULT_NONE;
        framer->status.inverted = lock->inverted = attempt.sighting.mask.inverted;
    } else if (found && attempt.sighting.clock.run.frames > 0) {
        framer->status.inverted = lock->inverted != attempt.sighting.clock.inverted;
    }
    if (found) {
        take_lock(framer, &attempt.sighting);
        return true;
    }
    /* No search must stand in for what the user has said. */
    framer->status.refused |= !framer->status.ever_locked &&
                              (anchor.kind == ANCHOR_START || attempt.fault >= FAULT_LATE_START);
    if (framer->status.ever_locked && anchor.kind != ANCHOR_NONE && has_bursts(framer))
        count_play(framer, burst_due(framer));
    fail(framer, attempt.fault);
    return true;
}
