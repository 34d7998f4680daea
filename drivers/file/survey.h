/* What must be known of a table's files before their first frame, from a pass over all of them. */
#pragma once

#include "drivers/file/labels.h"

struct survey {
    struct labels labels;
    struct symbol_scan symbols;
    uint64_t frames; /* lost ones included */
    uint64_t trials, training_trials, trial_start, longest_trial, test_from;
    double input_min, input_max; /* of the first input */
};

bool survey_begin(struct survey *survey, const struct row_reader *reader, struct error *error);
/* For each run in turn, or for the first rows of a stream. */
void survey_count(struct survey *survey, const struct row_reader *reader,
                  const struct row_run *run);
/* Reads the files through, and leaves the reader at their start again. */
bool survey_files(struct survey *survey, struct row_reader *reader, struct error *error);
/* Gives the shape its classes, groups and trials. */
bool survey_settle(struct survey *survey, const struct row_reader *reader,
                   struct frame_shape *shape, struct error *error);
