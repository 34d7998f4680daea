#include "core/capacity/record.h"

#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
#include "core/tasks/probe.h"

/* Two stretches of random bits that are this long are not alike by chance. */
#define LEAST_WINDOW 64

/* Unlike memory_new(), this moves no bytes as a large array grows. */
static void *resized(void *array, size_t count, size_t size)
{
    array = reallocarray(array, max_count(count, 1), size);
    if (!array)
        abort();
    return array;
}

static void doubt_frames_before(struct record *record, size_t slip)
{
    for (size_t i = slip; i-- > 0 && record->numbers[slip] - record->numbers[i] <= SLIP_HORIZON;)
        record->flags[i] |= FRAME_UNLOCKED;
}

void record_add(struct record *record, const struct block *block)
{
    const size_t at = record->count, count = block->count, width = record->width;
    if (at + count > record->capacity) {
        const size_t capacity = record->capacity = 2 * (at + count);
        record->states = resized(record->states, capacity * record->stride, sizeof(float));
        record->inputs = resized(record->inputs, capacity * width, sizeof(float));
        record->flags = resized(record->flags, capacity, 1);
        record->numbers = resized(record->numbers, capacity, sizeof(uint64_t));
    }
    memcpy(record->states + at * record->stride, block->levels ? block->variations : block->states,
           count * record->stride * sizeof(float));
    memcpy(record->inputs + at * width, block->inputs, count * width * sizeof(float));
    memcpy(record->flags + at, block->flags, count);
    for (size_t row = 0; row < count; row++) {
        record->numbers[at + row] = block->first + row;
        if (block->flags[row] & FRAME_SLIP)
            doubt_frames_before(record, at + row);
    }
    record->count += count;
}

void record_release(struct record *record)
{
    free(record->states);
    free(record->inputs);
    free(record->flags);
    free(record->numbers);
}

/* For each frame, how many inputs in a row are known, up to its own. A frame whose states are
 * unusable still tells its input, unless its number is a guess. */
static uint32_t *count_known(const struct record *record)
{
    uint32_t *known = NEW_ARRAY(uint32_t, record->count);
    for (size_t i = 0; i < record->count; i++) {
        bool readable = !(record->flags[i] & FRAME_UNLOCKED);
        for (size_t j = 0; j < record->width; j++)
            readable &= is_reading(record->inputs[i * record->width + j]);
        const bool follows = i > 0 && record->numbers[i] == record->numbers[i - 1] + 1 &&
                             !(record->flags[i] & (FRAME_GAP | FRAME_TRIAL | FRAME_SLIP));
        known[i] = readable ? 1 + (follows ? known[i - 1] : 0) : 0;
    }
    return known;
}

static void mark_usable(struct choice *choice, const struct record *record,
                        const struct choice_settings *settings)
{
    uint64_t trial_start = 0;
    for (size_t i = 0; i < record->count; i++) {
        const uint8_t flags = record->flags[i];
        if (flags & FRAME_TRIAL)
            trial_start = record->numbers[i];
        const bool wanted = i >= settings->from && i < settings->to &&
                            record->numbers[i] - trial_start >= settings->washout;
        choice->unusable += wanted && flags & FRAME_UNUSABLE;
        choice->clipped += wanted && flags & FRAME_CLIPPED;
        choice->original[i] = wanted && !(flags & FRAME_UNUSABLE) ? i : NO_ROW;
    }
}

/* The longest, up to `most`, that four fifths of the usable frames have. */
static size_t common_history(const struct choice *choice, const struct record *record,
                             const uint32_t *known, size_t most)
{
    size_t *frames = NEW_ARRAY(size_t, (most + 2)), usable = 0;
    for (size_t i = 0; i < record->count; i++) {
        if (choice->original[i] != NO_ROW) {
            frames[min_count(known[i], most + 1)]++;
            usable++;
        }
    }
    size_t history = most;
    for (size_t kept = frames[most + 1]; history > 0 && 5 * kept < 4 * usable; history--)
        kept += frames[history];
    free(frames);
    return history;
}

/* A probe's streams are no independent input, so they leave the rows for lists of their own. */
static void take_streams(struct choice *choice, const struct record *record, const uint32_t *known,
                         const struct choice_settings *settings)
{
    struct rows *before = &choice->before_ending, *after = &choice->after_ending;
    before->index = OWNED_ARRAY(choice, uint32_t, (record->count / PROBE_STREAM_FRAMES + 1));
    after->index = OWNED_ARRAY(choice, uint32_t, (record->count / PROBE_STREAM_FRAMES + 1));
    for (size_t i = record->count; i-- > 0;) {
        const uint64_t place = record->numbers[i] % settings->period;
        if (place < settings->streams)
            continue;
        if ((place - settings->streams + 1) % PROBE_STREAM_FRAMES == 0 &&
            record->numbers[i] - record->numbers[0] < settings->period &&
            known[i] >= PROBE_STREAM_FRAMES && choice->original[i] != NO_ROW &&
            choice->original[i - settings->ending] != NO_ROW) {
            before->index[before->count++] = i - settings->ending;
            after->index[after->count++] = i;
        }
        choice->original[i] = NO_ROW;
    }
}

static bool input_varies(const struct record *record, const uint32_t *known)
{
    for (size_t i = record->width; i < record->count * record->width; i++)
        if (known[i / record->width] > 1 && record->inputs[i] != record->inputs[i - record->width])
            return true;
    return false;
}

struct choice *record_choose(const struct record *record, const struct choice_settings *settings)
{
    struct choice *choice = NEW_OWNER(struct choice);
    uint32_t *original = choice->original = OWNED_ARRAY(choice, uint32_t, record->count);
    uint32_t *known = count_known(record);
    mark_usable(choice, record, settings);
    choice->history = settings->may_shorten
                          ? common_history(choice, record, known, settings->history)
                          : settings->history;
    if (settings->streams != COUNT_UNSET)
        take_streams(choice, record, known, settings);
    for (size_t i = 0; i < record->count; i++) {
        if (original[i] != NO_ROW && known[i] <= choice->history) {
            original[i] = NO_ROW;
            choice->without_history++;
        }
    }
    if (input_varies(record, known)) { /* or all would be repeats of one frame */
        choice->period = settings->period ?: record_find_period(record);
        record_match_repeats(record, known, choice->period,
                             max_count(LEAST_WINDOW, choice->history + 1), original);
    }
    choice->rows.index = OWNED_ARRAY(choice, uint32_t, record->count);
    for (size_t i = 0; i < record->count; i++) {
        if (original[i] == i)
            choice->rows.index[choice->rows.count++] = i;
        else
            choice->repeated += original[i] != NO_ROW;
    }
    free(known);
    return choice;
}
