/* Works out from the head of a text file how it is laid out. There is one rule for every maker: the
 * last lines of the head show what a row of data looks like, the data begins at the first line that
 * looks the same, and the names and units stand just above it. */
#pragma once

#include <glib.h>

#include "drivers/table/format.h"

#define LAYOUT_SAMPLE 32 /* lines that show what a row looks like */

struct span {
    const char *start, *end;
};

static inline size_t span_length(struct span span)
{
    return (size_t)(span.end - span.start);
}

enum cell_kind {
    CELL_EMPTY,
    CELL_MISSING, /* NA, #N/A, null or "" */
    CELL_NUMBER,  /* nan and inf too */
    CELL_WORD,
};

struct cell {
    struct span text; /* without quotes and the spaces around it */
    enum cell_kind kind;
    double value;      /* NAN unless it is a number */
    char decimal_mark; /* '.', ',' or, if it has none, 0 */
};

/* Takes the first line off `text`, without its ending, which is LF, CR LF or CR. False if no line
 * has ended yet. */
bool line_take(struct span *text, struct span *line);
bool line_is_comment(struct span line);
/* It has nothing but spaces. */
bool line_is_blank(struct span line);

/* Takes the first cell off `line`, or is false once there is none. The delimiter ' ' stands for any
 * run of spaces and tabs. A line must be followed in memory by its ending or a NUL. */
bool cell_take(struct span *line, char delimiter, struct cell *cell);
/* Release it with g_free. */
char *cell_text(const struct cell *cell);

struct line {
    struct span text;
    uint64_t number;
    bool comment;
};

/* Without its blank lines. */
struct head {
    const struct line *lines;
    size_t count;
};

struct dialect {
    char delimiter, decimal_mark;
};

/* What becomes of a field that is not a column of the table. */
enum {
    FIELD_SETTINGS = -1, /* the instrument's, beside the data */
    FIELD_EMPTY = -2,
};

struct layout {
    struct dialect dialect;
    size_t first_row; /* index into the head */
    size_t fields;    /* that every row has; any more must be empty */
    int *columns;     /* for each field; release it with g_free */
};

bool dialect_find(struct head head, const struct table_settings *settings, struct dialect *dialect,
                  struct error *error);
/* Also gives the table its columns. */
bool layout_find(struct head head, const struct table_settings *settings, struct layout *layout,
                 struct table *table, struct error *error);

/* Of struct cell. */
GArray *line_cells(struct span line, char delimiter);
#define CELL(cells, index) (&g_array_index(cells, struct cell, index))
size_t cells_of_kind(const GArray *cells, enum cell_kind kind);
/* Without the empty cells at the end. */
size_t cells_filled(const GArray *cells);

/* The cells of the lines that name the columns and give their units; either may be NULL. */
struct heading {
    GArray *names, *units;
};

bool cell_is_unit(const struct cell *cell);
bool cells_are_units(const GArray *cells, size_t width);
/* `head` ends just above the data, which has `width` fields. */
struct heading heading_find(struct head head, char delimiter, size_t width);
