/* The classes and the groups of a table's rows. */
#pragma once

#include "drivers/file/reader.h"

/* The different numbers or words of one column. All zeros is one with none. */
struct levels {
    size_t count;
    double values[MAX_GROUPS];
    size_t last; /* the index that was last asked for */
};

/* All zeros has seen nothing. */
struct labels {
    struct levels classes, groups;
    bool fixed;          /* there will be no more classes */
    double label, group; /* of the trial so far, or NAN */
};

/* Takes any list of classes from the keys. An error here starts with the full key at fault. */
bool labels_begin(struct labels *labels, const struct row_reader *reader, struct error *error);
/* Gives the label and the group of each row in turn, or NAN for a missing one. Within a trial, an
 * empty cell means the same as the one above. */
bool labels_follow(struct labels *labels, const struct row_reader *reader,
                   const struct row_run *run, size_t row, struct error *error);
/* After the last row: puts the levels in order, and gives the shape their names and its targets. */
bool labels_settle(struct labels *labels, const struct row_reader *reader,
                   struct frame_shape *shape, struct error *error);

/* The index of a value that has been followed. */
REALTIME size_t levels_find(struct levels *levels, double value);
