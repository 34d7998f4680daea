/* A block is cut into stretches at every frame where anything changes or is due. All such frames
 * follow from frame numbers and flags alone, which is why the block size cannot matter. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/readout/internal.h"

/* Frames between two reviews, which settle the scores and look at how learning goes. */
#define REVIEW_EVERY SLIP_HORIZON
_Static_assert(REVIEW_EVERY <= TALLY_GROUP, "a tally must hold the frames between two reviews");

void readout_set_lag(struct readout *readout, int64_t lag)
{
    readout->progress.lag = lag;
    aligner_set_lag(readout->aligner, aligned_lag(readout));
}

size_t readout_run_rule(struct readout *readout, enum activity activity, const struct batch *batch)
{
    struct rule *rule = readout->rule;
    struct batch given = *batch;
    if (rule->ops->layer_weights && readout->phase == PHASE_TRAINING)
        given.training_left =
            timetable_slot(&readout->timetable, readout_state_time(readout)).frames;
    if (activity == ACTIVITY_DECIDE) {
        given.targets = NULL;
        given.symbols = &readout->shape.symbols;
    }
    (activity == ACTIVITY_PREDICT ? rule->ops->predict : rule->ops->learn)(rule, &given);

    const bool learned = activity != ACTIVITY_PREDICT;
    const size_t sane = guard_check(&readout->guard, batch, learned);
    readout->progress.unconcluded |= learned;
    readout->progress.learned += activity == ACTIVITY_LEARN ? batch->count : 0;
    readout->progress.changes += learned || sane < batch->count;
    readout->result.diverged |= sane < batch->count;
    return sane;
}

/* The readout learns as if it had known the lag from the start. */
static void learn_kept_frames(struct readout *readout)
{
    struct lag_search *search = readout->search;
    for (size_t row = 0;;) {
        struct batch batch = lag_search_replay(search, &row, readout->guard.span);
        if (!batch.count)
            break;
        batch.first = readout_next_frame(readout) - (search->count - row);
        batch.fold = search->kept[row].fold;
        const size_t sane = readout_run_rule(readout, ACTIVITY_LEARN, &batch);
        struct tally *tally = search->kept[row].repeated ? &readout->repeated : &readout->train;
        tally_add(tally, batch.outputs, batch.targets, sane);
        tally_settle(tally);
        row += min_count(sane + 1, batch.count);
    }
    tally_clear_window(&readout->train);
}

static void end_search(struct readout *readout)
{
    struct lag_search *search = readout->search;
    readout_set_lag(readout, readout->first_lag + (int64_t)search->best);
    event_raise(&readout->events, EVENT_INFO, "lag", readout_next_frame(readout),
                "chose lag %" PRId64 " of 0 to %zu, from %zu training frames",
                readout->progress.lag, search->lags - 1, search->job_trained);
    if (search->validates) {
        readout->rule->ops->set_weights(readout->rule, search->weights);
        readout->has_weights = search->best_frames;
        readout->progress.changes++;
    } else {
        learn_kept_frames(readout);
    }
}

/* Starts the search's job when that is due, and looks whether it is done. A slip or a command may
 * meanwhile have taken back the frames that it was given. */
static void tend_search(struct readout *readout)
{
    struct lag_search *search = readout->search;
    if (search->pending &&
        slow_job_ready(&readout->worker, &search->job, readout_next_frame(readout))) {
        search->pending = false;
        if (is_searching(readout) && search->count == search->job_count)
            end_search(readout);
    }
    if (!search->pending && is_searching(readout) && search->count &&
        (search->count == search->capacity || readout->conclusion_owed)) {
        lag_search_start(search, &readout->worker);
        tend_search(readout);
    }
}

void readout_conclude(struct readout *readout)
{
    readout->conclusion_owed = true;
    if (is_searching(readout))
        tend_search(readout);
    readout->conclusion_owed = is_searching(readout) && readout->search->pending;
    if (!readout->progress.unconcluded)
        return;
    if (readout->rule->ops->conclude)
        readout->rule->ops->conclude(readout->rule, readout_next_frame(readout));
    guard_conclude(&readout->guard);
    readout->progress.unconcluded = false;
    readout->progress.changes++;
}

void readout_show(const struct readout *readout, float *array, size_t row, const float *values,
                  size_t count)
{
    const size_t columns = readout->result.columns;
    if (values)
        memcpy(array + row * columns, values, count * columns * sizeof *array);
    else
        for (size_t i = row * columns; i < (row + count) * columns; i++)
            array[i] = NAN;
}

static enum activity possible_activity(const struct readout *readout, enum activity wanted,
                                       const struct stretch *stretch)
{
    if (wanted == ACTIVITY_LEARN && !stretch->targets)
        return ACTIVITY_PREDICT;
    if (wanted == ACTIVITY_DECIDE && !(readout->shape.symbols.size && readout->rule->ops->decides))
        return ACTIVITY_PREDICT;
    return wanted;
}

static void keep_score(struct readout *readout, enum account account, const struct batch *batch,
                       size_t count)
{
    struct tally *tallies[] = {[ACCOUNT_TRAIN] = &readout->train,
                               [ACCOUNT_TEST] = &readout->test,
                               [ACCOUNT_REPEATED] = &readout->repeated};
    if (account >= LENGTH_OF(tallies) || !batch->targets)
        return;
    tally_add(tallies[account], batch->outputs, batch->targets, count);
    if (account != ACCOUNT_REPEATED && holdout_is_looking(readout->holdout))
        rewind_note(readout, tallies[account], batch, count);
    if (account != ACCOUNT_REPEATED)
        readout->scored_to = batch->first + count;
    if (account != ACCOUNT_TEST || !readout->shape.period)
        return;
    for (uint64_t time = readout->time; time < readout->time + count; time++) {
        if (!readout->distinct || time >= readout->pass_start + readout->shape.period) {
            readout->pass_start = time;
            readout->in_pass = 0;
        }
        readout->distinct = max_count(readout->distinct, ++readout->in_pass);
    }
}

/* Returns how many of the frames are done with. */
static size_t take_stretch(struct readout *readout, const struct verdict *verdict,
                           const struct stretch *stretch, size_t row)
{
    const struct batch batch = {readout_next_frame(readout),
                                stretch->count,
                                stretch->features,
                                stretch->targets,
                                readout->outputs + row * readout->result.columns,
                                .fold = verdict->fold};
    const size_t sane =
        readout_run_rule(readout, possible_activity(readout, verdict->activity, stretch), &batch);
    keep_score(readout, verdict->account, &batch, sane);
    readout_show(readout, readout->targets, row, batch.targets, batch.count);
    if (sane == batch.count)
        return sane;
    readout_show(readout, readout->outputs, row + sane, NULL, 1);
    return sane + 1;
}

/* Frames that give no output: unusable ones, and all while the lag is being sought. */
static size_t pass_stretch(struct readout *readout, const struct verdict *verdict,
                           struct stretch *stretch, size_t row)
{
    struct lag_search *search = readout->search;
    const bool validation = readout->phase == PHASE_VALIDATING && verdict->account == ACCOUNT_TEST;
    if (search && stretch->features && !search->pending &&
        (verdict->activity == ACTIVITY_LEARN || (validation && search->validates))) {
        stretch->count = min_count(stretch->count, search->capacity - search->count);
        lag_search_keep(search, readout->aligner, stretch->features, stretch->lasting,
                        stretch->count, verdict);
    }
    readout_show(readout, readout->outputs, row, NULL, stretch->count);
    readout_show(readout, readout->targets, row, NULL, stretch->count);
    return stretch->count;
}

static struct verdict judge(const struct readout *readout, const struct slot *slot)
{
    if (readout->time < readout->settled)
        return (struct verdict){ACTIVITY_PREDICT, ACCOUNT_NONE,
                                .frames =
                                    min_count(slot->frames, readout->settled - readout->time)};
    struct verdict verdict =
        holdout_judge(readout->holdout, &readout->timetable, slot, readout_next_frame(readout));
    if (verdict.account == ACCOUNT_TEST && !is_searching(readout) && readout_is_untrained(readout))
        verdict.account = ACCOUNT_NONE;
    if (readout->description->classes && verdict.activity == ACTIVITY_LEARN) {
        const uint64_t period = readout->shape.period ?: COUNT_UNSET,
                       place = readout->time % period;
        uint64_t left;
        verdict.fold = class_fold(place, &left);
        verdict.frames = min_count(verdict.frames, min_count(left, period - place));
    }
    return verdict;
}

static uint64_t frames_scored(const struct readout *readout)
{
    return readout->train.total->frames + readout->train.waiting + readout->test.total->frames +
           readout->test.waiting;
}

/* The data has been recognised, so what was scored from that frame on was known. */
static void take_back_scores(struct readout *readout, uint64_t since)
{
    if (!readout->known)
        event_raise(&readout->events, EVENT_INFO, "recognised", readout_next_frame(readout),
                    "the weights were learned from this data, so those frames are not scored");
    if (readout->scored_to <= since)
        return;
    const struct slot training = {PHASE_TRAINING, ACTIVITY_LEARN, 1};
    const uint64_t before = frames_scored(readout);
    rewind_scores(readout, since,
                  !holdout_recurrence(readout->holdout) &&
                      holdout_judge(readout->holdout, &readout->timetable, &training,
                                    readout_next_frame(readout) - 1)
                          .known);
    const uint64_t known = min_count(before - frames_scored(readout), readout->scored_to - since);
    readout->known += known;
    readout->counted -= known;
    readout->distinct = readout->test.total->frames ? readout->distinct : 0;
    readout->scored_to = since;
}

/* Weights for one window of the nodes are no good for another. */
static void check_cut(struct readout *readout, const struct node_cut *cut, bool learning)
{
    if (learning)
        readout->cut = *cut;
    const bool differs =
        cut->mask && (readout->has_weights || readout->cut.mask) &&
        (readout->cut.mask != cut->mask || readout->cut.window_start != cut->window_start ||
         readout->cut.window_end != cut->window_end);
    if (differs && !readout->cut_differs)
        event_raise(&readout->events, EVENT_WARNING, "other_cut", readout_next_frame(readout),
                    "the weights %s, so they may not suit these states; train them again",
                    readout->cut.mask
                        ? "were learned with another mask or window of the nodes"
                        : "do not hold the mask and window that they were learned with");
    readout->cut_differs = differs;
}

static void move_on(struct readout *readout, const struct slot *slot, size_t count)
{
    aligner_advance(readout->aligner, count);
    readout->time += count;
    readout->seen += count;
    readout->offered[slot->phase] += count;
}

/* Returns how many of the frames are done with. */
static size_t take_frames(struct readout *readout, const struct slot *slot,
                          const struct block *block, size_t row, size_t limit)
{
    struct verdict verdict = judge(readout, slot);
    struct stretch stretch =
        aligner_look(readout->aligner, readout->measured, row, min_count(limit, verdict.frames));
    if (readout->learned_rows && verdict.account == ACCOUNT_TEST && stretch.features)
        stretch.count = classes_spare_copies(readout, block, row, stretch.count, &verdict);
    stretch.count = holdout_look(readout->holdout, block, row, stretch.count, &verdict);
    const bool used = stretch.features && (stretch.targets || is_searching(readout));
    const size_t count = stretch.features && !is_searching(readout)
                             ? take_stretch(readout, &verdict, &stretch, row)
                             : pass_stretch(readout, &verdict, &stretch, row);
    if (used)
        check_cut(readout, &block->cut, verdict.activity == ACTIVITY_LEARN);
    if (used && readout->learned_rows && verdict.activity == ACTIVITY_LEARN)
        for (size_t i = 0; i < count; i++)
            frame_marks_add(readout->learned_rows, block, row + i);
    const bool held_out = verdict.account == ACCOUNT_TEST && slot->phase == PHASE_TESTING;
    memset(readout->held_out + row, held_out, count);
    if (readout->description->classes)
        classes_decide_frames(readout, row, count, held_out);
    move_on(readout, slot, count);
    readout->counted += verdict.account <= ACCOUNT_TEST ? count : 0;
    readout->known += verdict.known ? count : 0;
    const uint64_t since =
        holdout_advance(readout->holdout, block, row, count, slot, &verdict, used);
    if (since != COUNT_UNSET)
        take_back_scores(readout, since);
    return count;
}

static size_t pool_frames(struct readout *readout, const struct slot *slot,
                          const struct block *block, size_t row, size_t limit)
{
    limit = min_count(limit, readout->time < readout->settled ? readout->settled - readout->time
                                                              : slot->frames);
    const struct stretch stretch = aligner_look(readout->aligner, readout->measured, row, limit);
    trial_take(readout, &stretch, block, row);
    if (stretch.features)
        check_cut(readout, &block->cut, slot->activity == ACTIVITY_LEARN);
    move_on(readout, slot, stretch.count);
    return stretch.count;
}

static struct slot begin_trial(struct readout *readout)
{
    trial_finish(readout);
    timetable_count_trial(&readout->timetable, readout->time);
    readout->settled =
        readout->time + readout_look_ahead(readout) + readout->timetable.schedule.washout;
    if (readout->trial) {
        /* States that come late still answer for what went before the trial. */
        if (aligned_lag(readout) > 0)
            readout->settled = max_count(readout->settled, readout->time + aligned_lag(readout));
        trial_begin(readout);
    }
    return readout_arrive(readout);
}

static size_t advance(struct readout *readout, struct slot slot, const struct block *block,
                      size_t row)
{
    if (block->flags[row] & FRAME_SLIP)
        rewind_slip(readout);
    if (block->flags[row] & FRAME_TRIAL)
        slot = begin_trial(readout);
    uint64_t limit = min_count(block->count - row, readout->guard.span);
    limit = min_count(limit, readout->window_end - readout->time);
    limit = min_count(limit, REVIEW_EVERY - readout->seen % REVIEW_EVERY);
    if (readout->search && readout->search->pending)
        limit = min_count(limit, POLL_SPACING - readout->seen % POLL_SPACING);
    const size_t count =
        (readout->trial ? pool_frames : take_frames)(readout, &slot, block, row, limit);

    if (readout->search && (!readout->search->pending || readout->seen % POLL_SPACING == 0))
        tend_search(readout);
    if (readout->conclusion_owed && !is_searching(readout))
        readout_conclude(readout);
    if (readout->seen % REVIEW_EVERY == 0)
        readout_review(readout);
    return count;
}

/* A source that was rebuilt may number its frames afresh; the readout's time still runs on. */
static void meet_block(struct readout *readout, const struct block *block)
{
    if (readout->seen && block->first == readout_next_frame(readout))
        return;
    aligner_break(readout->aligner);
    if (readout->seen && block->first > readout_next_frame(readout)) {
        readout->time = block->first - readout->origin;
    } else {
        readout->origin = block->first - readout->time;
        holdout_begin(readout->holdout, block->first + readout->timetable.schedule.washout);
    }
}

const struct readout_result *readout_hand_out(struct readout *readout)
{
    readout->result.lag = readout->progress.lag;
    readout->result.window_count = readout->window_count;
    readout->result.decision_count = readout->decision_count;
    readout->window_count = readout->decision_count = 0;
    return &readout->result;
}

const struct readout_result *readout_step(struct readout *readout, const struct block *block)
{
    readout->result.diverged = false;
    readout->measured = levels_shed(readout, block);
    if (block->count)
        meet_block(readout, block);
    struct slot slot = readout_arrive(readout);
    for (size_t row = 0; row < block->count; slot = readout_arrive(readout))
        row += advance(readout, slot, block, row);
    readout->result.learning = slot.phase != PHASE_TESTING;
    return readout_hand_out(readout);
}
