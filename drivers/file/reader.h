/* The open table behind a source, and how far it has been read. It outlives reloads. */
#pragma once

#include "drivers/file/roles.h"
#include "drivers/source.h"

struct row_reader {
    struct table *table;
    struct roles roles;
    double *rows; /* [capacity][table->width] */
    size_t capacity, next, count;
    float *trace, *marker; /* [SAMPLE_CAPACITY] each, with a drive */

    const char *warning; /* a literal, for the first read to raise */
    bool described, met_invalid, precision_checked;
    bool adrift; /* after a break of unknown length, a task's targets no longer fit */
    uint64_t skipped;
};

struct clip {
    float low, high;
    bool given;
};

/* It owns `table`, even if it fails. */
struct row_reader *reader_new(struct table *table, const struct columns_config *config, bool raw,
                              struct error *error);
void reader_free(struct row_reader *reader);

/* Reads the first rows ahead, to see whether the targets are symbols. */
bool reader_peek_symbols(struct row_reader *reader, struct alphabet *symbols, struct error *error);

enum source_result reader_frames(struct row_reader *reader, struct source *source, struct clip clip,
                                 struct block *block, size_t limit, struct error *error);
enum source_result reader_samples(struct row_reader *reader, struct source *source,
                                  struct clip clip, struct samples *samples, size_t wanted,
                                  struct error *error);
