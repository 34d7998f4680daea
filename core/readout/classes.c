/* A readout whose targets are classes. A frame with a label of its own goes the way of any other
 * frame. A trial is judged as a whole: it belongs to the phase in which it begins, each of its
 * outputs is the verdict on it so far, and it is scored and learned from only once it has ended. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
#include "core/readout/internal.h"
#include "core/ridge/ridge.h"

bool trial_init(struct readout *readout, const struct readout_settings *settings,
                struct error *error)
{
    const struct feature_layout *layout = &readout->description->layout;
    const size_t classes = readout->description->targets;
    if (!layout->parts && readout->description->classes &&
        readout->shape.recurrence == RECURS_PERHAPS && readout->description->lag == 0)
        readout->learned_rows = NEW(struct mark_index);
    if (!layout->parts)
        return true;
    struct trial *trial = readout->trial = NEW_OWNER(struct trial);
    trial->running = !settings->rule.batch;
    trial->learned = OWNED_ARRAY(trial, struct mark_index, 1);
    trial->features = OWNED_ARRAY(trial, float, row_stride(feature_count(layout)));
    trial->targets = OWNED_ARRAY(trial, float, (MAX_STRETCH * classes));
    trial->outputs = OWNED_ARRAY(trial, float, (MAX_STRETCH * classes));
    trial->pool = pool_new(layout, readout->shape.longest_trial, error);
    return trial->pool;
}

void trial_release(struct readout *readout)
{
    if (readout->trial)
        owner_free(readout->trial->pool);
    owner_free(readout->trial);
    free(readout->learned_rows);
}

/* Runs of examples take their folds by the golden ratio, which spreads every class over all the
 * folds, whether the classes are sorted or take turns. The runs grow, since turning takes time. */
#define SINGLE_EXAMPLES 256
#define LONGEST_RUN 64

unsigned class_fold(uint64_t example, uint64_t *left)
{
    uint64_t run = 1;
    while (run < LONGEST_RUN && run * SINGLE_EXAMPLES <= example)
        run *= 2;
    *left = run - example % run;
    const uint32_t fraction = (uint32_t)(example / run) * UINT32_C(0x9E3779B9);
    return 1 + (unsigned)((uint64_t)fraction * RIDGE_FOLDS >> 32);
}

static void decide(struct readout *readout, const struct decision *about, const float *outputs,
                   bool held_out)
{
    const size_t classes = readout->result.columns, at = readout->decision_count++;
    readout->decisions[at] = *about;
    readout->decisions[at].decision = isnan(*outputs) ? NAN : (double)class_of(outputs, classes);
    readout_show(readout, readout->verdicts, at, held_out ? outputs : NULL, 1);
}

void classes_decide_frames(struct readout *readout, size_t row, size_t count, bool tested)
{
    const size_t classes = readout->result.columns;
    for (size_t i = 0; i < count; i++) {
        const float *targets = readout->targets + (row + i) * classes;
        const float *outputs = readout->outputs + (row + i) * classes;
        const struct decision about = {
            .first_frame = (double)(readout_next_frame(readout) + i),
            .frames = 1,
            .label = isnan(*targets) ? NAN : (double)class_of(targets, classes),
            .tested = tested && !isnan(*targets) && !isnan(*outputs),
        };
        decide(readout, &about, outputs, tested);
    }
}

size_t classes_spare_copies(const struct readout *readout, const struct block *block, size_t row,
                            size_t count, struct verdict *verdict)
{
    const bool copies = frame_marks_have(readout->learned_rows, block, row);
    size_t alike = 1;
    while (alike < count && frame_marks_have(readout->learned_rows, block, row + alike) == copies)
        alike++;
    verdict->known |= copies;
    verdict->account = copies ? ACCOUNT_NONE : verdict->account;
    return alike;
}

void trial_begin(struct readout *readout)
{
    struct trial *trial = readout->trial;
    trial->slot =
        timetable_slot(&readout->timetable, readout->time + readout->timetable.schedule.washout);
    trial->slot.frames = COUNT_UNSET;
    trial->open = trial->sound = true;
    trial->about = (struct decision){(double)readout_next_frame(readout), .label = NAN};
    trial->print = (struct fingerprint){0};
    pool_clear(trial->pool);
}

void trial_spoil(struct readout *readout)
{
    if (readout->trial)
        readout->trial->sound = false;
}

/* Writes the verdict on the frames so far, or NAN. */
static void judge_so_far(struct readout *readout, uint64_t frame, float *outputs)
{
    struct trial *trial = readout->trial;
    const struct batch batch = {frame, 1, trial->features, .outputs = outputs};
    const bool possible = trial->sound && trial->pool->count;
    if (possible)
        pool_features(trial->pool, trial->features);
    if (!possible || !readout_run_rule(readout, ACTIVITY_PREDICT, &batch))
        readout_show(readout, outputs, 0, NULL, 1);
}

/* Another label means that the start of a trial was lost. */
static void note_label(struct trial *trial, const float *targets, size_t classes)
{
    const double label = (double)class_of(targets, classes);
    trial->sound &= isnan(trial->about.label) || trial->about.label == label;
    trial->about.label = label;
}

void trial_take(struct readout *readout, const struct stretch *stretch, const struct block *block,
                size_t row)
{
    struct trial *trial = readout->trial;
    struct pool *pool = trial->pool;
    const size_t classes = readout->result.columns;
    readout_show(readout, readout->outputs, row, NULL, stretch->count);
    readout_show(readout, readout->targets, row, stretch->targets, stretch->count);
    trial->about.frames += (double)stretch->count;
    fingerprint_add(&trial->print, block, row, stretch->count,
                    readout->description->layout.from == FROM_STATES);
    for (size_t i = 0; trial->sound && i < stretch->count; i++) {
        if (stretch->targets)
            note_label(trial, stretch->targets + i * classes, classes);
        if (!stretch->features || readout->time < readout->settled)
            continue;
        trial->sound &= pool->count < pool->capacity;
        if (trial->sound)
            pool_add(pool, stretch->features + i * row_stride(pool->width));
        if (trial->running)
            judge_so_far(readout, readout_next_frame(readout) + i,
                         readout->outputs + (row + i) * classes);
    }
}

static void write_label(const struct readout *readout, size_t rows)
{
    const struct trial *trial = readout->trial;
    const size_t classes = readout->result.columns;
    memset(trial->targets, 0, rows * classes * sizeof *trial->targets);
    for (size_t row = 0; row < rows; row++)
        trial->targets[row * classes + (size_t)trial->about.label] = 1;
}

/* All of a trial goes into one fold, or the ridge would be chosen on frames that were learned. */
static void learn(struct readout *readout)
{
    struct trial *trial = readout->trial;
    const struct pool *pool = trial->pool;
    const bool votes = pool->pooling == POOL_VOTE;
    const size_t rows = votes ? pool->count : 1;
    const unsigned fold = class_fold(trial->examples++, &(uint64_t){0});
    write_label(readout, min_count(rows, MAX_STRETCH));
    for (size_t row = 0; row < rows;) {
        const struct batch batch = {
            readout_next_frame(readout) - (rows - row),
            min_count(min_count(rows - row, MAX_STRETCH), readout->guard.span),
            votes ? pool->frames + row * row_stride(pool->width) : trial->features,
            trial->targets,
            trial->outputs,
            .fold = fold};
        row += min_count(readout_run_rule(readout, ACTIVITY_LEARN, &batch) + 1, batch.count);
    }
    trial_marks_add(trial->learned, &trial->print);
}

static bool is_known(const struct readout *readout)
{
    const bool repeats_allowed =
        !readout->shape.period && readout->shape.recurrence != RECURS_PERHAPS;
    return trial_marks_have(readout->trial->learned, &readout->trial->print, repeats_allowed);
}

/* Where the trial's score goes, or NULL. A looped test counts each trial once. */
static struct tally *tally_for(struct readout *readout, bool learning)
{
    const struct trial *trial = readout->trial;
    const uint64_t period = readout->shape.period;
    const uint64_t began = (uint64_t)trial->about.first_frame - readout->origin;
    if (is_known(readout)) {
        readout->known += !learning;
        return learning ? &readout->repeated : NULL;
    }
    if (learning)
        return &readout->train;
    return readout_is_untrained(readout) || (period && began >= trial->test_from + period)
               ? NULL
               : &readout->test;
}

void trial_finish(struct readout *readout)
{
    struct trial *trial = readout->trial;
    if (!trial || !trial->open)
        return;
    const bool learning = trial->slot.activity == ACTIVITY_LEARN;
    const bool due = trial->slot.phase != PHASE_WASHOUT;
    judge_so_far(readout, readout_next_frame(readout) - 1, trial->outputs);
    const bool usable = due && !isnan(*trial->outputs) && !isnan(trial->about.label);
    struct tally *tally = usable ? tally_for(readout, learning) : NULL;
    if (tally) {
        write_label(readout, 1);
        tally_add(tally, trial->outputs, trial->targets, 1);
        tally->confusion->frames += trial->pool->count - 1;
    }
    readout->counted += (due && !usable) || (tally && tally != &readout->repeated);
    trial->about.tested = tally == &readout->test;
    decide(readout, &trial->about, trial->outputs, due && !learning && !is_known(readout));
    if (usable && learning)
        learn(readout);
    trial->open = trial->sound = false;
}
