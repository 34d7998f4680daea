/* The rows of a stream, a file or several files, and what lies between them: holes, breaks and the
 * edges of trials. It outlives reloads. */
#pragma once

#include "drivers/file/roles.h"
#include "drivers/source.h"
#include "drivers/states/states.h"
#include "drivers/table/time_axis.h"

/* What comes just before a row. */
struct row_edge {
    uint64_t lost; /* rows; COUNT_UNSET for a break of unknown length */
    bool trial;
};

/* Rows with no edge between them, valid until the reader's next call. */
struct row_run {
    struct stored_rows rows; /* none while a stream is silent */
    uint64_t number;         /* of the first in its table, from 0 */
    struct row_edge edge;
};

struct row_reader {
    struct config *config;
    const struct columns_config *columns;
    enum table_use use;
    char **paths;                /* NULL for a socket */
    size_t path_index, path_end; /* of the files that the table is made of */
    size_t first_test;           /* index of the first file of test_path, or the number of files */
    bool in_trials;              /* the data comes in trials */
    bool repeatable;
    struct event_sink events;
    uint64_t frame; /* for the events */

    struct state_maker *maker; /* NULL for a task, and for a pass that only looks */

    /* Of the table that is being read. */
    struct table *table;
    struct roles roles;
    struct time_axis *axes; /* one for each of roles.times */
    struct blur *blurs;     /* one for each column */
    bool narrow;            /* float32 holds its states exactly */
    bool viewed;            /* its rows stay in their own type; otherwise they become doubles */
    struct stored_rows batch;
    char *room;             /* for a batch that does not lie in the table */
    struct row_edge *edges; /* [capacity] */
    size_t capacity, next, edges_left;
    uint64_t rows_before; /* this batch */
    double trial;
    bool starts_trial; /* its next row does */

    const char *break_cause; /* of the latest break */
    uint64_t holes, skipped_told;
};

/* Reads `table`, or else `paths` and then the test's. It owns `table`, even if it fails. `columns`
 * must last as long as `config`, or as the reader. */
struct row_reader *reader_new(struct table *table, struct texts paths, const struct config *config,
                              const struct columns_config *columns, enum table_use use,
                              struct error *error);
/* Back to the start of its files. */
bool reader_rewind(struct row_reader *reader, struct error *error);
void reader_free(struct row_reader *reader);

/* Waits for the first `rows` rows, or the end, and leaves them to be read again. */
bool reader_peek(struct row_reader *reader, size_t rows, struct row_run *run, struct error *error);
/* Whether its states have levels, or may turn out to. A file's first rows are read to find out. */
bool reader_has_levels(struct row_reader *reader, bool *levelled, struct error *error);
/* At most `limit` rows. */
enum source_result reader_next(struct row_reader *reader, size_t limit, struct row_run *run,
                               struct error *error);

static inline bool reader_in_test(const struct row_reader *reader)
{
    return reader->paths && reader->path_index >= reader->first_test;
}
