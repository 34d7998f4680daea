#include "core/readout/schedule.h"

bool timetable_has_pilots(const struct timetable *timetable)
{
    return pilots_are_on(&timetable->pilots) && !timetable->frozen;
}

/* With pilots, to keep learning is to learn from them. */
static uint64_t training_frames(const struct timetable *timetable)
{
    const bool endless = timetable->train == COUNT_UNSET && timetable->trial_limit == COUNT_UNSET;
    return endless && timetable_has_pilots(timetable) ? 0 : timetable->train;
}

static struct slot pilot_slot(const struct pilots *pilots, uint64_t elapsed)
{
    const uint64_t place = elapsed % pilots->every;
    if (place < pilots->length)
        return (struct slot){PHASE_TESTING, ACTIVITY_LEARN, pilots->length - place};
    return (struct slot){PHASE_TESTING, pilots->decisions ? ACTIVITY_DECIDE : ACTIVITY_PREDICT,
                         pilots->every - place};
}

struct slot timetable_slot(const struct timetable *timetable, uint64_t time)
{
    if (time < timetable->train_from)
        return (struct slot){PHASE_WASHOUT, ACTIVITY_PREDICT, timetable->train_from - time};
    const uint64_t elapsed = time - timetable->train_from, train = training_frames(timetable);
    if (elapsed < train)
        return (struct slot){PHASE_TRAINING, ACTIVITY_LEARN, train - elapsed};
    const uint64_t validation = timetable->schedule.validation;
    if (elapsed - train < validation)
        return (struct slot){PHASE_VALIDATING, ACTIVITY_PREDICT, validation - (elapsed - train)};
    if (timetable_has_pilots(timetable))
        return pilot_slot(&timetable->pilots, elapsed - train);
    return (struct slot){PHASE_TESTING, ACTIVITY_PREDICT, COUNT_UNSET};
}

static uint64_t lead_in(const struct schedule *schedule)
{
    return schedule->washout + schedule->skip;
}

void timetable_begin(struct timetable *timetable, uint64_t time)
{
    timetable_train(timetable, time + lead_in(&timetable->schedule), timetable->schedule.train);
    timetable->trial_limit = timetable->schedule.train_trials ?: COUNT_UNSET;
    timetable->trials = 0;
}

void timetable_train(struct timetable *timetable, uint64_t time, uint64_t frames)
{
    timetable->train_from = time;
    timetable->train = frames;
    timetable->trial_limit = COUNT_UNSET;
    timetable->frozen = false;
}

static void end_training(struct timetable *timetable, uint64_t time)
{
    const uint64_t elapsed = time - min_count(time, timetable->train_from);
    timetable->train = min_count(training_frames(timetable), elapsed);
}

void timetable_count_trial(struct timetable *timetable, uint64_t time)
{
    if (timetable->trials++ >= timetable->trial_limit)
        end_training(timetable, time);
}

void timetable_freeze(struct timetable *timetable, uint64_t time)
{
    end_training(timetable, time);
    timetable->frozen = true;
}

void timetable_tune(struct timetable *timetable, uint64_t time, const struct schedule *schedule)
{
    const struct schedule *old = &timetable->schedule;
    if (lead_in(schedule) != lead_in(old) && time <= timetable->train_from) {
        const uint64_t began =
            timetable->train_from - min_count(lead_in(old), timetable->train_from);
        timetable->train_from = max_count(time, began + lead_in(schedule));
    }
    if (schedule->train != old->train) {
        timetable_train(timetable, timetable->train_from, schedule->train);
        timetable->trial_limit = schedule->train_trials ?: COUNT_UNSET;
    }
    timetable->schedule = *schedule;
}
