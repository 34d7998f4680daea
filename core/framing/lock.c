#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/framing/framer_state.h"
#include "core/framing/store.h"

#define FIRST_SURVEY_FRAMES 1024
#define FIRST_SURVEY_SAMPLES 4e6
#define MOST_WEIGHED_SAMPLES 8e6
#define SPARE_NODES 8 /* by which a survey may move the timing */
#define LIVE_BUDGET (1 << 17)
#define PATIENT_BUDGET (1 << 22)
#define CONVINCING_FAILURES 3 /* alike, before it takes that for the reason */

static size_t window_frames(size_t nodes)
{
    return nodes > 500 ? 128 : 256;
}

/* Up to `frames`, as far as they fit in `samples`, but at least a window. */
static size_t frames_within(const struct framer *framer, size_t frames, double samples)
{
    const size_t fitting = (size_t)(samples / nominal_frame(framer));
    return max_count(window_frames(framer->demod.nodes), min_count(frames, fitting));
}

/* Enough samples to hold so many frames, wherever they start and whatever the clock. */
static double samples_for(size_t frames, size_t nodes, double samples_per_node)
{
    const double spanned = (double)((frames + 1) * nodes + SPARE_NODES);
    return spanned * samples_per_node * (1 + SURVEY_MAX_CLOCK_ERROR) + 2;
}

/* The start of the drive tells which frame of a smooth input is which. */
static size_t frames_kept_behind(const struct framer *framer)
{
    return framer->lock.most_weighed > 0 && !framer->status.ever_locked ? AMBIGUITY_OPENING : 0;
}

int64_t lock_oldest(const struct framer *framer)
{
    return framer->lock.from -
           (int64_t)((double)frames_kept_behind(framer) * nominal_frame(framer));
}

size_t lock_capacity(const struct framer *framer)
{
    const size_t frames = max_count(framer->lock.first_survey, framer->lock.most_weighed);
    return (size_t)samples_for(frames_kept_behind(framer) + frames + 2, framer->demod.nodes,
                               framer->demod.nominal);
}

void lock_init(struct framer *framer)
{
    const struct framer_settings *settings = &framer->settings;
    const size_t nodes = framer->demod.nodes;
    struct lock *lock = &framer->lock;
    *lock = (struct lock){
        .window = window_frames(nodes),
        .first_survey = frames_within(framer, FIRST_SURVEY_FRAMES, FIRST_SURVEY_SAMPLES),
        .marker = MARKER_NEW,
    };
    /* A closed loop plays the drive itself, so it is never far from where it should be. */
    const uint64_t budget = settings->prompt ? 0 : settings->live ? LIVE_BUDGET : PATIENT_BUDGET;
    search_init(&lock->search, nodes, lock->window, budget);
    ambiguity_init(&lock->ambiguity, budget);
    if (!settings->prompt && ambiguity_expected(&lock->ambiguity, &framer->demod))
        lock->most_weighed = frames_within(framer, AMBIGUITY_LONGEST, MOST_WEIGHED_SAMPLES);
}

static size_t frames_wanted(const struct framer *framer)
{
    const struct lock *lock = &framer->lock;
    if (lock->state == WEIGHING)
        return lock->weighed;
    const bool first_survey = lock->state == SURVEYING && !framer->status.ever_locked;
    return first_survey ? lock->first_survey : lock->window;
}

int64_t lock_need(const struct framer *framer)
{
    const struct demodulator *demod = &framer->demod;
    return framer->lock.from +
           (int64_t)samples_for(frames_wanted(framer), demod->nodes, demod->nominal);
}

static size_t frames_held(const struct framer *framer)
{
    const struct demodulator *demod = &framer->demod;
    if (demod->store.end >= lock_need(framer))
        return frames_wanted(framer);
    const double spare = samples_for(0, demod->nodes, demod->nominal);
    const double samples = (double)(demod->store.end - framer->lock.from) - spare;
    return (size_t)fmax(0, samples / (nominal_frame(framer) * (1 + SURVEY_MAX_CLOCK_ERROR)));
}

static struct hints gather_hints(const struct framer *framer)
{
    const struct lock *lock = &framer->lock;
    if (framer->status.ever_locked) {
        const struct timing expected = timing_from(framer->slicer.timing, lock->from, 0);
        return (struct hints){
            {expected.position, 0, lock->lost_at}, true, framer->status.inverted ? -1 : 1};
    }
    const int64_t elapsed = llrint((double)lock->from / nominal_frame(framer));
    if (lock->marker.edge >= 0) {
        /* The first frame starts after `from`, and the response after the marker. */
        const int64_t start = lock->state == WEIGHING ? lock->found.whole : lock->from;
        const double since = (double)(start - lock->marker.edge) / nominal_frame(framer);
        return (struct hints){{llrint(since), elapsed, 0}, true};
    }
    /* It may have seen the drive begin, which alone fixes the place of a periodic input. */
    if (lock->sighting.node > 0)
        return (struct hints){{timing_from(lock->sighting, lock->from, 0).position, elapsed, 0},
                              true};
    return (struct hints){{elapsed, 0, 0}};
}

/* The furthest that attempts get, more often than by chance. */
static enum search_outcome usual_failure(const struct lock *lock)
{
    uint64_t total = 0;
    for (enum search_outcome outcome = SEARCH_NO_FRAMES; outcome < SEARCH_FOUND; outcome++)
        total += lock->failures[outcome];
    enum search_outcome usual = SEARCH_FOUND - 1;
    while (usual > SEARCH_TOO_SHORT && 5 * lock->failures[usual] <= total)
        usual--;
    return usual;
}

const char *framer_explain(const struct framer *framer)
{
    return search_explain(usual_failure(&framer->lock));
}

static void fail(struct framer *framer, enum search_outcome outcome)
{
    struct lock *lock = &framer->lock;
    const bool clipped =
        store_marks(&framer->demod.store, lock->from, framer->demod.store.end) & FRAME_CLIPPED;
    lock->state = SEARCHING;
    lock->from += (int64_t)((double)lock->window / 2 * nominal_frame(framer));
    if (++lock->failures[outcome] < CONVINCING_FAILURES || outcome != usual_failure(lock) ||
        lock->reported & 1u << outcome)
        return;
    lock->reported |= 1u << outcome;
    event_raise(framer->events, EVENT_WARNING, "no_lock", next_frame(framer), "no lock yet: %s%s",
                search_explain(outcome), clipped ? ". The ADC is clipping, too" : "");
}

static double latency_of(const struct framer *framer, const struct timing *timing)
{
    const int64_t origin = framer->lock.marker.edge >= 0 ? framer->lock.marker.edge : 0;
    const double samples =
        timing_since(timing, origin) - (double)timing->position * timing_frame(timing);
    return samples > -1 - timing->node ? fmax(samples, 0) / framer->settings.sample_rate : NAN;
}

static void begin(struct framer *framer, const struct clock_fit *survey)
{
    struct slicer *slicer = &framer->slicer;
    struct timing first = survey->timing;
    if (framer->settings.prompt)
        first = timing_from(first, framer->lock.from,
                            (double)frames_held(framer) * nominal_frame(framer));
    framer->status.latency = latency_of(framer, &survey->timing);
    slicer->offset = first.position;
    slicer->timing = first;
    slicer_move(framer, first);
    char latency[48] = "";
    if (!isnan(framer->status.latency))
        snprintf(latency, sizeof latency, ", with a latency of %.4g s", framer->status.latency);
    event_raise(framer->events, EVENT_INFO, "locked", 0,
                "locked at frame %" PRId64
                " of the drive%s%s; the ADC's clock is off by %+.1f ppm, "
                "and each node is averaged from %.2f to %.2f",
                first.position, survey->inverted ? ", inverted" : "", latency,
                (first.node / framer->demod.nominal - 1) * 1e6, slicer->aperture.start,
                slicer->aperture.end);
}

static void warn_of_restart(const struct framer *framer, int64_t position, int64_t behind)
{
    const struct lock *lock = &framer->lock;
    if (position < (int64_t)lock->window && position < lock->lost_at - (int64_t)lock->window &&
        framer->task->period == COUNT_UNSET)
        event_raise(framer->events, EVENT_WARNING, "drive_restarted", next_frame(framer),
                    "the drive started again after %" PRId64 " frames; if it is a loop, set "
                    "task.period to its length and write it again with --loop",
                    behind);
}

static void resume(struct framer *framer, const struct clock_fit *survey)
{
    const struct timing old = framer->slicer.timing;
    const struct timing next = timing_from(survey->timing, old.whole, old.part - old.node / 2);
    const struct timing due = timing_after(old, next.position - old.position);
    const double lost = timing_since(&due, next.whole) - next.part;
    warn_of_restart(framer, survey->timing.position, llrint(-lost / timing_frame(&old)));
    if (lost > 0.5)
        framer->status.lost_samples += (uint64_t)llrint(lost);
    slicer_move(framer, next.position < 0 ? timing_after(next, -next.position) : next);

    const int64_t unusable = survey->timing.position - framer->slicer.timing.position;
    event_raise(framer->events, EVENT_INFO, "locked",
                next_frame(framer) + (uint64_t)(unusable > 0 ? unusable : 0),
                "locked again at frame %" PRId64 " of the drive%s, which is %.0f samples %s",
                survey->timing.position, survey->inverted ? ", inverted" : "", fabs(lost),
                lost < 0 ? "late" : "early");
}

static bool take_survey(struct framer *framer, struct clock_fit *survey)
{
    struct lock *lock = &framer->lock;
    struct slicer *slicer = &framer->slicer;
    const bool again = framer->status.ever_locked;
    if (!survey_clock(survey, &framer->demod, lock->found, lock->seen, frames_held(framer),
                      again ? slicer->timing.node : 0))
        return false;
    /* A readout's weights hold only for the aperture that it was trained with. */
    if (!again)
        settling_choose(&slicer->aperture, &framer->demod.store, survey->timing, survey->frames);
    return survey_find_start(survey, &framer->demod, &slicer->aperture, &slicer->detector,
                             lock->from);
}

static void finish_survey(struct framer *framer)
{
    struct clock_fit survey;
    if (!take_survey(framer, &survey)) {
        fail(framer, SEARCH_UNSTEADY);
        return;
    }
    if (framer->status.ever_locked)
        resume(framer, &survey);
    else
        begin(framer, &survey);
    framer->slicer.good_from = survey.timing.position;
    tracker_start(&framer->slicer.tracker, survey.scatter, survey.power);
    framer->slicer.readings = 0;
    framer->slicer.corrected_at = framer->slicer.timing.position;
    framer->lock.state = LOCKED;
    framer->status.ever_locked = true;
    framer->status.inverted = survey.inverted;
}

static enum expectation expectation_of(const struct framer *framer)
{
    if (!framer->status.ever_locked && framer->lock.marker.edge >= 0)
        return EXPECT_MARKED;
    /* Each further try would be another chance for a look-alike to lie there. */
    if (framer->lock.failures[SEARCH_AMBIGUOUS] > 0)
        return EXPECT_NOTHING;
    return framer->status.ever_locked ? EXPECT_COUNTED : EXPECT_OPENING;
}

static void weigh(struct framer *framer)
{
    struct lock *lock = &framer->lock;
    const size_t held = frames_held(framer);
    const struct observation stretch = {
        &lock->found,
        lock->seen,
        held,
        .last = held < lock->weighed || held == lock->most_weighed,
        .hints = gather_hints(framer),
        .expectation = expectation_of(framer),
    };
    const enum placing placing = ambiguity_weigh(&lock->ambiguity, &framer->demod, &stretch);
    if (placing == PLACING_OPEN)
        lock->weighed = min_count(lock->weighed * 4 / 3, lock->most_weighed);
    else if (placing == PLACING_SETTLED)
        lock->state = SURVEYING;
    else
        fail(framer, placing == PLACING_AMBIGUOUS ? SEARCH_AMBIGUOUS : SEARCH_UNSTEADY);
}

bool lock_step(struct framer *framer)
{
    struct lock *lock = &framer->lock;
    if (lock->state != SEARCHING) {
        (lock->state == WEIGHING ? weigh : finish_survey)(framer);
        return true;
    }
    lock->seen = frames_held(framer);
    if (lock->seen < SEARCH_FEWEST_FRAMES)
        return false;
    const struct hints hints = gather_hints(framer);
    const enum search_outcome outcome =
        search_attempt(&lock->search, &framer->demod, lock->from, lock->seen, &hints, &lock->found);
    if (outcome >= SEARCH_WRONG_MASK && lock->sighting.node == 0 && lock->most_weighed == 0)
        lock->sighting = lock->found;
    if (outcome != SEARCH_FOUND) {
        fail(framer, outcome);
        return true;
    }
    lock->state = lock->most_weighed > 0 ? WEIGHING : SURVEYING;
    lock->weighed = lock->window;
    ambiguity_start(&lock->ambiguity);
    return true;
}

void lock_lose(struct framer *framer, const char *reason)
{
    struct lock *lock = &framer->lock;
    const struct timing *timing = &framer->slicer.timing;
    const int64_t from = timing->whole - (int64_t)timing->node, start = framer->demod.store.start;
    lock->state = SEARCHING;
    lock->from = from > start ? from : start;
    lock->lost_at = timing->position;
    memset(lock->failures, 0, sizeof lock->failures);
    lock->reported = 0;
    search_restart(&lock->search);
    lock->ambiguity.swept = 0;
    event_raise(framer->events, EVENT_WARNING, "unlocked", next_frame(framer),
                "lost the lock: %s; frames are not used until it is back", reason);
}
