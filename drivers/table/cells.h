/* Lines of text, and the cells in them. */
#pragma once

#include "core/basics.h"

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
