/* Takes a readout back: all of it after a slip, and its scores once data is recognised. Either is
 * seen up to SLIP_HORIZON frames late. Snapshots are taken that far apart, so the older of the last
 * two is always from before it. */
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/internal.h"

#define RECENT_FRAMES (2 * SLIP_HORIZON)

static bool snapshot_init(struct readout_snapshot *snapshot, const struct rule *like,
                          const struct rule_settings *settings, const struct host *host,
                          bool may_slip, struct error *error)
{
    snapshot->train = NEW_ARRAY(struct moments, like->targets);
    snapshot->test = NEW_ARRAY(struct moments, like->targets);
    return !may_slip ||
           (snapshot->rule = rule_new(settings, like->features, like->targets, host, error));
}

static void snapshot_release(struct readout_snapshot *snapshot)
{
    if (snapshot->rule)
        snapshot->rule->ops->free(snapshot->rule);
    free(snapshot->train);
    free(snapshot->test);
}

bool rewind_init(struct readout *readout, const struct rule_settings *settings,
                 const struct host *host, struct error *error)
{
    const size_t values = RECENT_FRAMES * readout->rule->targets;
    readout->recent = (struct recent_scores){0, NEW_ARRAY(struct scored_frame, RECENT_FRAMES),
                                             NEW_ARRAY(float, values), NEW_ARRAY(float, values)};
    const bool may_slip = readout->shape.may_slip;
    return snapshot_init(&readout->older, readout->rule, settings, host, may_slip, error) &&
           snapshot_init(&readout->newer, readout->rule, settings, host, may_slip, error);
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
    tally_peek(&readout->train, snapshot->train);
    tally_peek(&readout->test, snapshot->test);
}

void rewind_forget(struct readout *readout)
{
    rewind_mark(readout);
    rewind_mark(readout);
}

void rewind_forget_test(struct readout *readout)
{
    for (size_t i = 0; i < RECENT_FRAMES; i++)
        if (readout->recent.frames[i].tally == &readout->test)
            readout->recent.frames[i].tally = NULL;
    memset(readout->older.test, 0, readout->test.columns * sizeof(struct moments));
    memset(readout->newer.test, 0, readout->test.columns * sizeof(struct moments));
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
static void take_back(struct readout *readout, struct tally *tally, struct moments *older,
                      struct moments *newer, uint64_t frame)
{
    const struct recent_scores *recent = &readout->recent;
    const size_t size = tally->columns * sizeof *older;
    if (frame < readout->older.frame)
        memset(older, 0, size);
    tally_restart(tally, older);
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
        memcpy(newer, tally->total, size);
}

void rewind_scores(struct readout *readout, uint64_t frame, bool training)
{
    take_back(readout, &readout->test, readout->older.test, readout->newer.test, frame);
    if (training)
        take_back(readout, &readout->train, readout->older.train, readout->newer.train, frame);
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
    tally_restart(&readout->train, snapshot->train);
    tally_restart(&readout->test, snapshot->test);
    readout->guard.trying = false;
    if (readout->phase == PHASE_TESTING
            ? !timetable_has_pilots(&readout->timetable)
            : readout->phase == PHASE_VALIDATING && !readout->search->validates)
        readout_conclude(readout);
    rewind_forget(readout);
}
