#include "drivers/file/survey.h"

#include <glib.h>
#include <string.h>

bool survey_begin(struct survey *survey, const struct row_reader *reader, struct error *error)
{
    *survey = (struct survey){.input_min = INFINITY, .input_max = -INFINITY};
    return labels_begin(&survey->labels, reader, error);
}

void survey_count(struct survey *survey, const struct row_reader *reader, const struct row_run *run)
{
    const struct roles *roles = &reader->roles;
    survey->frames += run->edge.lost == COUNT_UNSET ? 1 : run->edge.lost;
    if (run->edge.trial) {
        survey->trials++;
        survey->training_trials += !reader_in_test(reader);
        survey->trial_start = survey->frames;
        memset(survey->symbols.begun, 0, roles->targets.count);
    }
    if (run->rows.count && reader_in_test(reader) && !survey->test_from)
        survey->test_from = survey->frames;
    survey->frames += run->rows.count;
    survey->longest_trial = max_count(survey->longest_trial, survey->frames - survey->trial_start);
    for (size_t row = 0; row < run->rows.count; row++) {
        for (size_t i = 0; i < roles->targets.count && !survey->symbols.too_many; i++)
            symbol_scan_add(&survey->symbols, i,
                            (float)rows_cell(&run->rows, row, roles->targets.indices[i]));
        const double input =
            roles->inputs.count ? rows_cell(&run->rows, row, roles->inputs.indices[0]) : NAN;
        if (is_reading(input)) {
            survey->input_min = MIN(survey->input_min, input);
            survey->input_max = MAX(survey->input_max, input);
        }
    }
}

bool survey_files(struct survey *survey, struct row_reader *reader, struct error *error)
{
    enum source_result result = SOURCE_MORE;
    for (struct row_run run; result == SOURCE_MORE;) {
        if ((result = reader_next(reader, SIZE_MAX, &run, error)) != SOURCE_MORE)
            break;
        survey_count(survey, reader, &run);
        for (size_t row = 0; row < run.rows.count && result == SOURCE_MORE; row++)
            if (!labels_follow(&survey->labels, reader, &run, row, error))
                result = SOURCE_FAILED;
    }
    return result != SOURCE_FAILED && reader_rewind(reader, error);
}

bool survey_settle(struct survey *survey, const struct row_reader *reader,
                   struct frame_shape *shape, struct error *error)
{
    shape->trials = reader->in_trials;
    shape->longest_trial = reader->in_trials && reader->repeatable ? survey->longest_trial : 0;
    shape->test_from = survey->test_from;
    return labels_settle(&survey->labels, reader, shape, error);
}
