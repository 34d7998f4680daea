/* A slip is seen up to SLIP_HORIZON frames late. Snapshots are taken that far apart, so the older
 * of the last two is always from before it. */
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/internal.h"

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
    const bool may_slip = readout->shape.may_slip;
    return snapshot_init(&readout->older, readout->rule, settings, host, may_slip, error) &&
           snapshot_init(&readout->newer, readout->rule, settings, host, may_slip, error);
}

void rewind_release(struct readout *readout)
{
    snapshot_release(&readout->older);
    snapshot_release(&readout->newer);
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
    memset(readout->older.test, 0, readout->test.columns * sizeof(struct moments));
    memset(readout->newer.test, 0, readout->test.columns * sizeof(struct moments));
}

void rewind_scores(struct readout *readout, uint64_t frame, bool training)
{
    const struct readout_snapshot *snapshot =
        readout->newer.frame <= frame ? &readout->newer : &readout->older;
    const bool early_enough = snapshot->frame <= frame;
    tally_restart(&readout->test, early_enough ? snapshot->test : NULL);
    if (training)
        tally_restart(&readout->train, early_enough ? snapshot->train : NULL);
    const size_t size = readout->test.columns * sizeof(struct moments);
    struct readout_snapshot *both[] = {&readout->older, &readout->newer};
    for (size_t i = early_enough ? 1 + (snapshot == &readout->newer) : 0; i < LENGTH_OF(both);
         i++) {
        struct readout_snapshot *each = both[i];
        memcpy(each->test, readout->test.total, size);
        if (training)
            memcpy(each->train, readout->train.total, size);
    }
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
