/* The frames of a run, kept whole, and the choice of those that can be analysed. */
#pragma once

#include "core/block.h"

struct record {
    size_t nodes, stride, width; /* the last is the number of inputs, and may be 0 */
    size_t count, capacity;
    float *states, *inputs;
    uint8_t *flags;
    uint64_t *numbers;
};

void record_add(struct record *record, const struct block *block);
void record_release(struct record *record);

/* Some of a record's frames, by their indices in it. */
struct rows {
    size_t count;
    uint32_t *index;
};

/* How many of the rows from `first` on are neighbours in the record, up to `most`. */
static inline size_t rows_run(const struct rows *rows, size_t first, size_t most)
{
    size_t length = 1;
    most = min_count(most, rows->count - first);
    while (length < most && rows->index[first + length] == rows->index[first] + length)
        length++;
    return length;
}

struct choice_settings {
    uint64_t washout;  /* of each trial */
    uint64_t period;   /* 0 if none is known */
    size_t history;    /* earlier inputs that a frame must have beside its own */
    bool may_shorten;  /* the history, where it would cost more than a fifth of the frames */
    uint64_t streams;  /* the place in the period where a probe's streams begin, or COUNT_UNSET */
    uint64_t ending;   /* of those streams */
    uint64_t from, to; /* the frames that may be chosen, by index */
};

struct choice {
    struct rows rows; /* usable, with all their history, and each input's first occurrence */
    size_t history;
    uint64_t period;                                     /* as given, or as found */
    size_t unusable, clipped, without_history, repeated; /* frames that are not among the rows */
    uint32_t *original; /* [record->count]: the row's index that a frame is or repeats, or NO_ROW */
    struct rows before_ending, after_ending; /* of each stream */
};

#define NO_ROW UINT32_MAX

/* Release it with owner_free(). */
struct choice *record_choose(const struct record *record, const struct choice_settings *settings);

/* repeats.c */

/* The frames after which the inputs come again, or 0. */
uint64_t record_find_period(const struct record *record);
/* Replaces each entry of `original` that is not NO_ROW by the first with the same input: the same
 * place in the period or, without one, the same latest `window` inputs. */
void record_match_repeats(const struct record *record, const uint32_t *known, uint64_t period,
                          size_t window, uint32_t *original);
/* For each node, the variance among the frames of one input. Gives the correlation of that noise
 * from one frame to the next. */
double record_noise(const struct record *record, const struct choice *choice, double *variances);
