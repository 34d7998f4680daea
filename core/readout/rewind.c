/* Takes a readout back: all of it after a slip, and its scores once data is recognised. Either is
 * seen up to SLIP_HORIZON frames late. Snapshots are taken that far apart, so the older of the last
 * two is always from before it. */
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/internal.h"

#define RECENT_FRAMES (2 * SLIP_HORIZON)

static struct totals totals_new(const struct weights *description)
{
    const size_t targets = description->targets;
    return (struct totals){NEW_ARRAY(struct moments, targets),
                           description->classes ? memory_new(1, confusion_size(targets)) : NULL};
}

static void totals_take(struct totals *totals, const struct tally *tally)
{
    tally_peek(tally, totals->moments);
    confusion_copy(totals->confusion, tally->confusion, tally->columns);
}

static void totals_restore(const struct totals *totals, struct tally *tally)
{
    tally_restart(tally, totals->moments);
    confusion_copy(tally->confusion, totals->confusion, tally->columns);
}

static void totals_clear(struct totals *totals, size_t columns)
{
    memset(totals->moments, 0, columns * sizeof *totals->moments);
    confusion_copy(totals->confusion, NULL, columns);
}

static bool snapshot_init(struct readout_snapshot *snapshot, const struct readout *readout,
                          const struct rule_settings *settings, const struct host *host,
                          struct error *error)
{
    const struct rule *like = readout->rule;
    snapshot->train = totals_new(readout->description);
    snapshot->test = totals_new(readout->description);
    return !readout->shape.may_slip ||
           (snapshot->rule = rule_new(settings, like->features, like->targets, host, error));
}

static void snapshot_release(struct readout_snapshot *snapshot)
{
    if (snapshot->rule)
        snapshot->rule->ops->free(snapshot->rule);
    free(snapshot->train.moments);
    free(snapshot->train.confusion);
    free(snapshot->test.moments);
    free(snapshot->test.confusion);
}

bool rewind_init(struct readout *readout, const struct rule_settings *settings,
                 const struct host *host, struct error *error)
{
    const size_t values = RECENT_FRAMES * readout->rule->targets;
    readout->recent = (struct recent_scores){0, NEW_ARRAY(struct scored_frame, RECENT_FRAMES),
                                             NEW_ARRAY(float, values), NEW_ARRAY(float, values)};
    return snapshot_init(&readout->older, readout, settings, host, error) &&
           snapshot_init(&readout->newer, readout, settings, host, error);
}

void rewind_release(struct readout *readout)
{
    snapshot_release(&readout->older);
    snapshot_release(&readout->newer);
    free(readout->recent.frames);
    free(readout->recent.outputs);
    free(readout->recent.targets);
}

void rewind_mark(struct readout *readout)
{
    struct readout_snapshot *snapshot = &readout->newer;
    const struct readout_snapshot spare = readout->older;
    readout->older = *snapshot;
    *snapshot = spare;
    snapshot->frame = readout->origin + readout->time;
    if (snapshot->rule && snapshot->progress.changes != readout->progress.changes)
        snapshot->rule->ops->copy(snapshot->rule, readout->rule);
    snapshot->progress = readout->progress;
    snapshot->kept = readout->search ? readout->search->count : 0;
    totals_take(&snapshot->train, &readout->train);
    totals_take(&snapshot->test, &readout->test);
}

void rewind_forget(struct readout *readout)
{
    trial_spoil(readout); /* whatever cuts the past off also cuts through a trial */
    rewind_mark(readout);
    rewind_mark(readout);
}

void rewind_forget_test(struct readout *readout)
{
    for (size_t i = 0; i < RECENT_FRAMES; i++)
        if (readout->recent.frames[i].tally == &readout->test)
            readout->recent.frames[i].tally = NULL;
    totals_clear(&readout->older.test, readout->test.columns);
    totals_clear(&readout->newer.test, readout->test.columns);
}

void rewind_note(struct readout *readout, struct tally *tally, const struct batch *batch,
                 size_t count)
{
    struct recent_scores *recent = &readout->recent;
    const size_t columns = tally->columns;
    for (size_t done = 0, part; done < count; done += part, recent->count += part) {
        const size_t at = recent->count % RECENT_FRAMES;
        part = min_count(count - done, RECENT_FRAMES - at);
        for (size_t i = 0; i < part; i++)
            recent->frames[at + i] = (struct scored_frame){batch->first + done + i, tally};
        memcpy(recent->outputs + at * columns, batch->outputs + done * columns,
               part * columns * sizeof(float));
        memcpy(recent->targets + at * columns, batch->targets + done * columns,
               part * columns * sizeof(float));
    }
}

/* From the older snapshot, it scores again what came between that and `frame`. */
static void take_back(struct readout *readout, struct tally *tally, struct totals *older,
                      struct totals *newer, uint64_t frame)
{
    const struct recent_scores *recent = &readout->recent;
    if (frame < readout->older.frame)
        totals_clear(older, tally->columns);
    totals_restore(older, tally);
    for (size_t i = recent->count - min_count(recent->count, RECENT_FRAMES); i < recent->count;
         i++) {
        const size_t at = i % RECENT_FRAMES;
        struct scored_frame *scored = &recent->frames[at];
        if (scored->tally != tally || scored->frame < readout->older.frame)
            continue;
        if (scored->frame < frame)
            tally_add(tally, recent->outputs + at * tally->columns,
                      recent->targets + at * tally->columns, 1);
        else
            scored->tally = NULL;
        tally_settle(tally);
    }
    if (frame < readout->newer.frame)
        totals_take(newer, tally);
}

void rewind_scores(struct readout *readout, uint64_t frame, bool training)
{
    take_back(readout, &readout->test, &readout->older.test, &readout->newer.test, frame);
    if (training)
        take_back(readout, &readout->train, &readout->older.train, &readout->newer.train, frame);
}

void rewind_tune(struct readout *readout, const struct rule_settings *settings)
{
    if (!readout->shape.may_slip)
        return;
    readout->older.rule->ops->tune(readout->older.rule, settings);
    readout->newer.rule->ops->tune(readout->newer.rule, settings);
}

void rewind_slip(struct readout *readout)
{
    if (!readout->shape.may_slip)
        return;
    const struct readout_snapshot *snapshot = &readout->older;
    const uint64_t changes = readout->progress.changes;
    if (snapshot->progress.changes != changes)
        readout->rule->ops->copy(readout->rule, snapshot->rule);
    readout->progress = snapshot->progress;
    readout->progress.changes = changes + 1;
    readout_set_lag(readout, snapshot->progress.lag);
    if (readout->search)
        readout->search->count = snapshot->kept;
    totals_restore(&snapshot->train, &readout->train);
    totals_restore(&snapshot->test, &readout->test);
    readout->guard.trying = false;
    if (readout->phase == PHASE_TESTING
            ? !timetable_has_pilots(&readout->timetable)
            : readout->phase == PHASE_VALIDATING && !readout->search->validates)
        readout_conclude(readout);
    rewind_forget(readout);
}
