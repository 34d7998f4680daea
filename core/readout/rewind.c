/* A slip is seen up to SLIP_HORIZON frames late. Snapshots are taken that far apart, so the older
 * of the last two is always from before it. */
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/readout/internal.h"

static bool snapshot_init(struct readout_snapshot *snapshot, const struct rule *like,
                          const struct rule_settings *settings, const struct host *host,
                          struct error *error)
{
    snapshot->train = NEW_ARRAY(struct moments, like->targets);
    snapshot->test = NEW_ARRAY(struct moments, like->targets);
    snapshot->rule = rule_new(settings, like->features, like->targets, host, error);
    return snapshot->rule;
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
    return !readout->shape.may_slip ||
           (snapshot_init(&readout->older, readout->rule, settings, host, error) &&
            snapshot_init(&readout->newer, readout->rule, settings, host, error));
}

void rewind_release(struct readout *readout)
{
    snapshot_release(&readout->older);
    snapshot_release(&readout->newer);
}

void rewind_mark(struct readout *readout)
{
    if (!readout->shape.may_slip)
        return;
    struct readout_snapshot *snapshot = &readout->newer;
    const struct readout_snapshot spare = readout->older;
    readout->older = *snapshot;
    *snapshot = spare;
    if (snapshot->progress.changes != readout->progress.changes)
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
    if (!readout->shape.may_slip)
        return;
    memset(readout->older.test, 0, readout->test.columns * sizeof(struct moments));
    memset(readout->newer.test, 0, readout->test.columns * sizeof(struct moments));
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
