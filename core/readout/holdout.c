#include "core/readout/holdout.h"

#include <string.h>

#include "core/memory.h"
#include "core/ridge/ridge.h"

/* Of the open places, the rest is kept for any validation. */
#define FITTED_SHARE 0.75

#define SIGNED_FRAMES 64 /* one for each bit of a signature */
#define SIGNED_NODES 8
/* Even a binary signal then has 48 bits that other data would have to match by chance. */
#define FEWEST_CHANGES 16
#define FILTER_BITS 14

/* A rolling hash, from which a frame has dropped out after SIGNED_FRAMES more. */
struct signature {
    uint64_t hash, last, changes;
};

struct signer {
    struct signature states, task;
    uint64_t first, next; /* the frames signed */
};

struct holdout {
    uint64_t period, origin; /* places count from the origin */
    enum recurrence recurrence;
    size_t nodes[SIGNED_NODES];

    struct training_record inherited;
    struct sighting {
        bool found, same_states;
        int64_t shift; /* from the span's frames to ours */
    } sightings[MAX_SPANS];
    uint64_t recurred;
    bool filter[1 << FILTER_BITS]; /* of all landmarks, by their top bits */

    struct learned_span own;
    uint64_t learned_end; /* before the validation */
    uint64_t spacing, next_landmark;
    struct landmark latest;

    struct signer signer, ahead;
    size_t looked; /* frames that `ahead` is ahead */
};

static void sign_value(struct signature *signature, uint64_t value)
{
    signature->changes = signature->changes << 1 | (value != signature->last);
    signature->last = value;
    value = (value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    signature->hash = (signature->hash << 1) + (value ^ value >> 32);
}

static uint64_t bits_of(const float *value)
{
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits;
}

/* The same inputs with the same targets are the same task, played again; targets alone may be just
 * labels. But those of a built-in task do tell, and at any level of noise. */
static inline void sign_frame(const struct holdout *holdout, struct signer *signer,
                              const struct block *block, size_t row)
{
    const struct frame_shape *shape = &block->shape;
    if (signer->next != block->first + row)
        *signer = (struct signer){.first = block->first + row};
    signer->next = block->first + row + 1;
    const bool known = shape->targets && block->flags[row] & FRAME_TARGET_KNOWN;
    const uint64_t target = known ? bits_of(block->targets + row * shape->targets) << 32 : 0;
    uint64_t states = target, task = target;
    for (size_t i = 0; i < SIGNED_NODES; i++)
        states += bits_of(block->states + row * block->stride + holdout->nodes[i]) << 4 * i;
    if (shape->target_kind != TARGETS_ESTIMATED)
        task = shape->inputs ? target | bits_of(block->inputs + row * shape->inputs) : 0;
    sign_value(&signer->states, states);
    sign_value(&signer->task, task);
}

/* At the very start of the data, a change in each frame will do. */
static uint64_t telling(const struct signer *signer, const struct signature *signature)
{
    const uint64_t fewest =
        min_count(FEWEST_CHANGES, max_count(signer->next - signer->first, 3) - 1);
    return (uint64_t)__builtin_popcountll(signature->changes) >= fewest ? signature->hash : 0;
}

static size_t filter_index(uint64_t hash)
{
    return hash >> (64 - FILTER_BITS);
}

static void admit_to_filter(struct holdout *holdout, const struct landmark *landmark)
{
    holdout->filter[filter_index(landmark->states)] |= landmark->states != 0;
    holdout->filter[filter_index(landmark->task)] |= landmark->task != 0;
}

static bool passes_filter(const struct holdout *holdout, const struct signer *signer)
{
    return holdout->filter[filter_index(signer->states.hash)] ||
           holdout->filter[filter_index(signer->task.hash)];
}

/* The earliest that matches, or NULL. */
static const struct landmark *find_landmark(const struct learned_span *span,
                                            const struct signer *signer)
{
    for (const struct landmark *at = span->landmarks; at < span->landmarks + span->count; at++)
        if ((at->states && at->states == signer->states.hash) ||
            (at->task && at->task == signer->task.hash))
            return at;
    return NULL;
}

static void start_span(struct holdout *holdout)
{
    holdout->own.first = holdout->own.end = holdout->own.pilots_end = holdout->own.count = 0;
    holdout->own.period = holdout->period;
    holdout->learned_end = holdout->next_landmark = holdout->recurred = 0;
    holdout->spacing = SIGNED_FRAMES;
    holdout->latest = (struct landmark){0};
}

static void seek_inherited(struct holdout *holdout)
{
    memset(holdout->sightings, 0, sizeof holdout->sightings);
    memset(holdout->filter, 0, sizeof holdout->filter);
    for (size_t span = 0; span < holdout->inherited.count; span++)
        for (size_t i = 0; i < holdout->inherited.spans[span].count; i++)
            admit_to_filter(holdout, &holdout->inherited.spans[span].landmarks[i]);
    start_span(holdout);
}

struct holdout *holdout_new(const struct frame_shape *shape)
{
    struct holdout *holdout = NEW(struct holdout);
    holdout->period = shape->period;
    holdout->recurrence = shape->recurrence;
    for (size_t i = 0; i < SIGNED_NODES; i++)
        holdout->nodes[i] = shape->nodes * (2 * i + 1) / (2 * SIGNED_NODES);
    holdout_inherit(holdout, NULL);
    return holdout;
}

void holdout_inherit(struct holdout *holdout, const struct training_record *record)
{
    holdout->inherited.count = 0;
    holdout->inherited.complete = true;
    if (record)
        holdout->inherited = *record;
    seek_inherited(holdout);
}

void holdout_begin(struct holdout *holdout, uint64_t frame)
{
    holdout_export(holdout, &holdout->inherited);
    seek_inherited(holdout);
    holdout->origin = frame;
}

/* Whether this run has learned from the very same frames again. */
static bool is_relearned(const struct holdout *holdout, size_t index)
{
    const struct learned_span *span = &holdout->inherited.spans[index], *own = &holdout->own;
    const struct sighting *sighting = &holdout->sightings[index];
    return sighting->found && sighting->same_states &&
           (int64_t)(own->first - span->first) <= sighting->shift &&
           sighting->shift <= (int64_t)(own->end - span->pilots_end);
}

void holdout_export(const struct holdout *holdout, struct training_record *record)
{
    const struct training_record *inherited = &holdout->inherited;
    const bool adds = holdout->own.pilots_end, overflows = adds && inherited->count == MAX_SPANS;
    size_t count = 0;
    for (size_t i = overflows; i < inherited->count; i++)
        if (!is_relearned(holdout, i))
            memmove(&record->spans[count++], &inherited->spans[i], sizeof(struct learned_span));
    bool marked = !adds;
    if (adds) {
        struct learned_span *own = &record->spans[count++];
        *own = holdout->own;
        if (!own->count || holdout->latest.frame > own->landmarks[own->count - 1].frame)
            own->landmarks[own->count++] = holdout->latest;
        for (size_t i = 0; i < own->count; i++)
            marked |= own->landmarks[i].states != 0;
    }
    record->count = count;
    record->complete = inherited->complete && marked && !overflows;
}

bool holdout_is_complete(const struct holdout *holdout)
{
    return holdout->inherited.complete;
}

uint64_t holdout_recurrence(const struct holdout *holdout)
{
    return holdout->recurred;
}

/* How far `frame` lies past `start`, round the period if there is one. Without one, a frame before
 * the start wraps to a huge number. */
static uint64_t distance(uint64_t frame, uint64_t start, uint64_t period)
{
    const int64_t rest = period ? (int64_t)(frame - start) % (int64_t)period : 0;
    return period ? (uint64_t)rest + (rest < 0 ? period : 0) : frame - start;
}

/* Whether the frame is one of `length` from `start` on. Lowers `frames` to where that changes. */
static bool lies_in(uint64_t frame, uint64_t start, uint64_t length, uint64_t period,
                    uint64_t *frames)
{
    const uint64_t offset = distance(frame, start, period);
    if (length)
        *frames = min_count(*frames, offset < length ? length - offset : period - offset);
    return offset < length;
}

/* A looped task's frames stand for their places in the first period. */
static uint64_t place_of(const struct holdout *holdout, uint64_t frame)
{
    return holdout->period ? holdout->origin + distance(frame, holdout->origin, holdout->period)
                           : frame;
}

/* On a new measurement, training is no repeat, and pilots come as pilots again. */
static bool is_inherited(const struct holdout *holdout, uint64_t frame, bool training,
                         uint64_t *frames)
{
    bool known = false;
    for (size_t i = 0; i < holdout->inherited.count; i++) {
        const struct learned_span *span = &holdout->inherited.spans[i];
        const struct sighting *sighting = &holdout->sightings[i];
        const uint64_t end = sighting->same_states ? span->pilots_end : span->end;
        known |= sighting->found && (sighting->same_states || !training) &&
                 lies_in(frame, span->first + sighting->shift, end - span->first,
                         holdout->period ?: span->period, frames);
    }
    return known;
}

static struct verdict judge_loop(const struct holdout *holdout, const struct timetable *timetable,
                                 const struct slot *slot, uint64_t frame)
{
    const struct schedule *schedule = &timetable->schedule;
    const struct learned_span *own = &holdout->own;
    const uint64_t period = holdout->period, origin = holdout->origin;
    const uint64_t open = max_count((uint64_t)(OPEN_SHARE * (double)period), 1);
    const uint64_t fitted = schedule->validate || schedule->validation
                                ? max_count((uint64_t)(FITTED_SHARE * (double)open), 1)
                                : open;
    const bool validating = schedule->validate || slot->phase == PHASE_VALIDATING;
    const uint64_t end = slot->phase == PHASE_VALIDATING ? holdout->learned_end : own->pilots_end;

    struct verdict verdict = {slot->activity, ACCOUNT_TEST, .frames = slot->frames};
    if (slot->activity == ACTIVITY_LEARN &&
        lies_in(frame, origin, fitted, period, &verdict.frames)) {
        /* A place keeps its fold, or cross-validation too would test on what it learned. */
        const uint64_t run = (min_count(fitted, timetable->train ?: fitted) - 1) / RIDGE_FOLDS + 1;
        const uint64_t offset = distance(frame, origin, period);
        verdict.fold = 1 + offset / run % RIDGE_FOLDS;
        verdict.frames = min_count(verdict.frames, run - offset % run);
        const uint64_t reached = own->pilots_end - min_count(own->pilots_end, origin);
        verdict.account = lies_in(frame, origin, reached, period, &verdict.frames)
                              ? ACCOUNT_REPEATED
                              : ACCOUNT_TRAIN;
        return verdict;
    }
    if (slot->activity == ACTIVITY_LEARN)
        verdict.activity = ACTIVITY_PREDICT;
    if (!lies_in(frame, origin, validating ? open : period, period, &verdict.frames) ||
        lies_in(frame, own->first, end - min_count(end, own->first), period, &verdict.frames))
        verdict.account = ACCOUNT_NONE;
    return verdict;
}

struct verdict holdout_judge(const struct holdout *holdout, const struct timetable *timetable,
                             const struct slot *slot, uint64_t frame)
{
    const enum account account = slot->phase == PHASE_WASHOUT       ? ACCOUNT_NONE
                                 : slot->activity == ACTIVITY_LEARN ? ACCOUNT_TRAIN
                                                                    : ACCOUNT_TEST;
    struct verdict verdict =
        holdout->period && account != ACCOUNT_NONE
            ? judge_loop(holdout, timetable, slot, frame)
            : (struct verdict){slot->activity, account, .frames = slot->frames};
    const bool training = verdict.account == ACCOUNT_TRAIN;
    verdict.known = verdict.account <= ACCOUNT_TEST &&
                    (holdout->recurred || is_inherited(holdout, frame, training, &verdict.frames));
    if (verdict.known)
        verdict.account = training ? ACCOUNT_REPEATED : ACCOUNT_NONE;
    return verdict;
}

uint64_t holdout_wait(const struct holdout *holdout, uint64_t frame)
{
    const uint64_t period = holdout->period, offset = distance(frame, holdout->origin, period);
    return period && (double)offset > OPEN_SHARE / 2 * (double)period ? period - offset : 0;
}

static bool seeks_inherited(const struct holdout *holdout)
{
    return holdout->inherited.count && holdout->recurrence != RECURS_BY_DESIGN;
}

static bool seeks_own(const struct holdout *holdout, const struct verdict *verdict)
{
    return holdout->recurrence == RECURS_PERHAPS && holdout->own.count &&
           verdict->account == ACCOUNT_TEST;
}

static bool is_at_landmark(const struct holdout *holdout, const struct signer *signer)
{
    bool found = find_landmark(&holdout->own, signer);
    for (size_t i = 0; !found && i < holdout->inherited.count; i++)
        found = find_landmark(&holdout->inherited.spans[i], signer);
    return found;
}

size_t holdout_look(struct holdout *holdout, const struct block *block, size_t row, size_t count,
                    const struct verdict *verdict)
{
    holdout->looked = 0;
    if (!seeks_inherited(holdout) && !seeks_own(holdout, verdict))
        return count;
    struct signer signer = holdout->signer;
    size_t looked = 0;
    do
        sign_frame(holdout, &signer, block, row + looked);
    while (++looked < count &&
           !(passes_filter(holdout, &signer) && is_at_landmark(holdout, &signer)));
    holdout->ahead = signer;
    return holdout->looked = looked;
}

bool holdout_is_looking(const struct holdout *holdout)
{
    return holdout->looked;
}

/* The test so far stands only if it was long enough to have shown a repeat of its own. */
static uint64_t note_recurrence(struct holdout *holdout, uint64_t frames)
{
    const struct learned_span *own = &holdout->own;
    const uint64_t since = own->first + frames;
    holdout->recurred = frames;
    return since >= own->pilots_end + holdout->spacing + SIGNED_FRAMES ? since : 0;
}

/* A span that comes once more moves on; in a loop, its first sighting holds for every pass. */
static uint64_t note_sightings(struct holdout *holdout, uint64_t frame)
{
    uint64_t since = COUNT_UNSET;
    for (size_t i = 0; i < holdout->inherited.count; i++) {
        const struct learned_span *span = &holdout->inherited.spans[i];
        const struct landmark *landmark = find_landmark(span, &holdout->signer);
        const int64_t shift = landmark ? (int64_t)(frame - landmark->frame) : 0;
        struct sighting *sighting = &holdout->sightings[i];
        const bool loops = holdout->period || span->period;
        if (!landmark || (sighting->found && (loops || shift <= sighting->shift)))
            continue;
        *sighting = (struct sighting){true, landmark->states == holdout->signer.states.hash, shift};
        since =
            min_count(since, loops ? 0 : frame - min_count(frame, landmark->frame - span->first));
    }
    return since;
}

static void add_landmark(struct holdout *holdout)
{
    struct learned_span *own = &holdout->own;
    if (own->count == MAX_LANDMARKS) {
        for (own->count = 0; own->count < MAX_LANDMARKS / 2; own->count++)
            own->landmarks[own->count] = own->landmarks[2 * own->count];
        holdout->spacing *= 2;
    }
    own->landmarks[own->count++] = holdout->latest;
    admit_to_filter(holdout, &holdout->latest);
    holdout->next_landmark = holdout->latest.frame + holdout->spacing;
}

/* Signs only the frames that lead up to a landmark: the next regular one, or the last of all. */
static void mark_frames(struct holdout *holdout, const struct block *block, size_t row,
                        size_t count, uint64_t place, uint64_t last)
{
    struct signer *signer = &holdout->signer;
    for (size_t i = 0; i < count; i++) {
        const uint64_t due = min_count(holdout->next_landmark, last);
        if (!holdout->looked && place + i + SIGNED_FRAMES <= due) {
            i += due - SIGNED_FRAMES - (place + i);
            continue;
        }
        sign_frame(holdout, signer, block, row + i);
        if (!holdout->own.count || place + i >= due)
            holdout->latest = (struct landmark){place + i, telling(signer, &signer->states),
                                                telling(signer, &signer->task)};
        if (place + i >= holdout->next_landmark)
            add_landmark(holdout);
    }
}

static void extend_span(struct holdout *holdout, uint64_t place, size_t count, enum phase phase)
{
    struct learned_span *own = &holdout->own;
    if (!own->pilots_end) {
        own->first = own->end = place;
        holdout->next_landmark = place + SIGNED_FRAMES - 1;
    }
    own->first = min_count(own->first, place);
    own->pilots_end = max_count(own->pilots_end, place + count);
    if (phase != PHASE_TESTING || holdout->period)
        own->end = own->pilots_end;
    if (phase != PHASE_VALIDATING)
        holdout->learned_end = own->pilots_end;
}

uint64_t holdout_advance(struct holdout *holdout, const struct block *block, size_t row,
                         size_t count, const struct slot *slot, const struct verdict *verdict,
                         bool used)
{
    const uint64_t frame = block->first + row, place = place_of(holdout, frame);
    const bool steers =
        used && (verdict->activity == ACTIVITY_LEARN ||
                 (verdict->account == ACCOUNT_TEST && slot->phase == PHASE_VALIDATING));
    const bool fresh = steers && place >= holdout->own.pilots_end;
    if (steers)
        extend_span(holdout, place, count, slot->phase);
    if (fresh)
        mark_frames(holdout, block, row, count, place,
                    place + min_count(slot->frames, INT64_MAX) - 1);
    else if (holdout->looked == count)
        holdout->signer = holdout->ahead;
    else if (holdout->looked ||
             (slot->phase != PHASE_TESTING && !(holdout->period && holdout->own.count)) ||
             (verdict->account == ACCOUNT_TRAIN && !used))
        for (size_t i = 0; i < count; i++)
            sign_frame(holdout, &holdout->signer, block, row + i);

    if (!holdout->looked || !passes_filter(holdout, &holdout->signer))
        return COUNT_UNSET;
    const uint64_t last = frame + count - 1;
    const struct landmark *own = seeks_own(holdout, verdict) && !steers
                                     ? find_landmark(&holdout->own, &holdout->signer)
                                     : NULL;
    if (own)
        return note_recurrence(holdout, last - own->frame);
    return seeks_inherited(holdout) ? note_sightings(holdout, last) : COUNT_UNSET;
}
