/* What falls due between stretches: a new phase, a point of the learning curve, a review. */
#include <math.h>

#include "core/readout/internal.h"

struct window readout_window(const struct readout *readout, const struct moments *moments)
{
    const struct rule *rule = readout->rule;
    const uint64_t distinct = readout->distinct ?: COUNT_UNSET;
    const struct figures figures =
        readout->description->classes
            ? class_figures(moments, rule->targets, distinct)
            : moments_figures(moments, rule->targets, readout->shape.symbols.size, distinct);
    return (struct window){
        .end_frame = (double)readout_next_frame(readout),
        .frames = (double)figures.frames,
        .errors = figures.errors != COUNT_UNSET ? (double)figures.errors : NAN,
        .ser = figures.ser,
        .nmse = figures.nmse,
        .step = rule->ops->step ? rule->ops->step(rule) : NAN,
        .learning = readout->phase == PHASE_TRAINING,
    };
}

void readout_open_window(struct readout *readout)
{
    tally_settle(&readout->train);
    tally_settle(&readout->test);
    tally_clear_window(&readout->train);
    tally_clear_window(&readout->test);
    readout->window_end = readout->phase == PHASE_WASHOUT
                              ? COUNT_UNSET
                              : readout->time + readout->timetable.schedule.window;
}

static void close_window(struct readout *readout)
{
    tally_settle(&readout->train);
    tally_settle(&readout->test);
    /* Once a loop has come round, only its held-out places tell how training goes. */
    const bool training = readout->phase == PHASE_TRAINING && readout->train.window->frames;
    const struct tally *tally = training ? &readout->train : &readout->test;
    if (readout->time < readout->window_end && !tally->window->frames)
        return;
    readout->latest = readout_window(readout, tally->window);
    readout->windows[readout->window_count++] = readout->latest;
}

void readout_restart_test(struct readout *readout)
{
    readout->counted -= readout->test.total->frames + readout->test.waiting;
    readout->distinct = readout->offered[PHASE_TESTING] = 0;
    tally_restart(&readout->test, NULL);
    rewind_forget_test(readout);
    if (readout->trial)
        readout->trial->test_from = readout->time;
}

static void enter_phase(struct readout *readout, enum phase phase)
{
    if (readout->phase != PHASE_WASHOUT)
        close_window(readout);
    if (readout->phase == PHASE_VALIDATING)
        readout->validation_nmse = moments_nmse(readout->test.total, readout->test.columns);
    readout_restart_test(readout);
    readout->phase = phase;
    readout->conclusion_owed = false;
    if (phase == PHASE_TESTING || (phase == PHASE_VALIDATING && !readout->search->validates))
        readout_conclude(readout);
    readout_open_window(readout);
    if (phase == PHASE_TESTING && !readout->progress.learned && !readout->has_weights &&
        !readout->conclusion_owed && !timetable_has_pilots(&readout->timetable))
        event_raise(&readout->events, EVENT_WARNING, "untrained", readout_next_frame(readout),
                    "the test begins, but there was no usable frame to learn from; lengthen "
                    "run.train or run.washout, or load weights");
}

struct slot readout_arrive(struct readout *readout)
{
    struct slot slot = timetable_slot(&readout->timetable, readout_state_time(readout));
    if (readout->time < readout_look_ahead(readout))
        slot = (struct slot){PHASE_WASHOUT, ACTIVITY_PREDICT,
                             readout_look_ahead(readout) - readout->time};
    if (readout->trial && readout->trial->sound)
        slot = readout->trial->slot;
    if (slot.phase != readout->phase) {
        enter_phase(readout, slot.phase);
    } else if (readout->time >= readout->window_end) {
        const uint64_t overshoot = readout->time - readout->window_end; /* by a gap */
        close_window(readout);
        readout_open_window(readout);
        readout->window_end -= overshoot % readout->timetable.schedule.window;
    }
    return slot;
}

/* Only frames that are learned from are watched, so a held-out target never steers the readout. */
static void watch_for_change(struct readout *readout)
{
    struct rule *rule = readout->rule;
    struct readout_progress *progress = &readout->progress;
    if (!change_detector_feed(&progress->detector, &readout->train.recent,
                              readout->retrain_above) ||
        !progress->unconcluded || (rule->ops->settled && !rule->ops->settled(rule)))
        return;
    event_raise(&readout->events, EVENT_INFO, "retrain", readout_next_frame(readout),
                "the symbol error rate rose from %.2g to %.2g; training starts over",
                progress->detector.best, progress->detector.rate);
    rule->ops->restart(rule);
    progress->detector = (struct change_detector){0};
    progress->retrains++;
    progress->changes++;
}

void readout_review(struct readout *readout)
{
    tally_settle(&readout->train);
    tally_settle(&readout->test);
    tally_settle(&readout->repeated);
    outcome_add(&readout->train.recent, &readout->repeated.recent);
    guard_review(&readout->guard, &readout->train.recent);
    if (readout->shape.symbols.size && readout->retrain_above > 0)
        watch_for_change(readout);
    readout->train.recent = readout->repeated.recent = (struct outcome){0};
    rewind_mark(readout);
}
