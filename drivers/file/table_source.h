/* Between the two halves of the file and stream sources: opening, and reading. */
#pragma once

#include "drivers/file/labels.h"

#define SAMPLE_CAPACITY 65536

/* What a reload carries on with. */
struct reading {
    struct row_reader *reader;
    const char *warning; /* a literal, for the first read to raise */
    bool described, met_invalid, met_end;
    bool adrift;              /* after a break of unknown length, a task's targets no longer fit */
    bool own_edge, task_edge; /* a trial has begun in that file, and not in the other */
    bool begun[MAX_TARGETS];
    struct labels labels;
    uint64_t trials; /* begun so far */
    size_t class;    /* of this trial, where a task has the labels; from 1, or 0 before any */
    float *traces; /* with a drive, [SAMPLE_CAPACITY] for each photodiode and then for the marker */
};

/* What the data showed when it was opened, which a reload does not ask again. */
struct findings {
    struct frame_shape shape;                 /* without any task */
    uint64_t frames, trials, training_trials; /* 0 unless the files were surveyed */
    double input_range[2];
};

struct table_source {
    struct source source;
    const struct columns_config *columns;
    struct findings findings;
    struct task *by_trial; /* in place of source.task, if that has a row for each trial */
    struct reading reading;
};

static inline struct table_source *self_of(const struct source *source)
{
    return CONTAINER_OF(source, struct table_source, source);
}

enum source_result table_read_frames(struct source *source, struct block *block, size_t limit,
                                     struct error *error);
enum source_result table_read_samples(struct source *source, struct samples *samples, size_t wanted,
                                      struct error *error);
