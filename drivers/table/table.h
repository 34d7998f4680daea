/* The one reader of data files: text, .npy, raw binary and containers. It gives rows of numbers.
 * Its errors start with the path, and for text with the line and column. */
#pragma once

#include "config/options/file.h"
#include "proto/npy.h"

#define TABLE_MAX_LINE (1 << 20)    /* bytes */
#define TABLE_MAX_LOADED (1u << 27) /* numbers that are held in memory at once */

struct table_column {
    char *name; /* UTF-8; a column without a name goes by its number, from 0 */
    char *unit; /* from a row of units, or NULL */
    bool named;
    bool text;     /* mostly words, such as dates or labels */
    bool time;     /* a time axis or a row counter, by its name or its even steps */
    bool key;      /* only the equality of its cells matters, so a word is read as its hash */
    bool words;    /* its words are read as in words.h */
    bool narrow;   /* float32 holds it exactly, though the table has no `type` */
    bool constant; /* it comes from the file's name */
};

/* The last two axes of an array that has just those beside time; otherwise all zeros. */
struct image {
    size_t height, width;
    bool by_columns; /* its pixels come column after column */
};

struct container;
struct table_ops;

/* Each format embeds this in its own struct. Others only look. */
struct table {
    const struct table_ops *ops;
    char *path;
    size_t width;
    uint64_t length; /* rows, if that is known before they are read; or 0 */
    struct image image;
    struct table_column *columns;
    char *format;      /* what was understood, in words */
    char *warning;     /* what was passed over, or NULL */
    struct dtype type; /* of binary data; otherwise its size is 0 */
    bool *wanted;      /* for each column; NULL for all but text */
    /* Of text: where the data begins, and where empty rows just above it do, or 0. */
    uint64_t first_line, empty_line;
    char *wide;        /* a warning, for an array with ten times more columns than rows; or NULL */
    bool in_trials;    /* the file itself says where they begin; no read spans two */
    double full_scale; /* the level at which its samples clip, if `type` does not say; or 0 */
    double rate;       /* samples a second, if the file says; or 0 */
    struct container *container; /* all that the file holds, if its arrays have names; or NULL */

    bool ended;
    bool trial_began; /* with the rows last read */
    /* Rows known to be missing before those last read; COUNT_UNSET after a break of unknown length.
     */
    uint64_t lost;
    const char *break_cause;
    uint64_t skipped;       /* so far: blank lines in a single column, or malformed messages */
    const char *skip_cause; /* of the latest message */
};

/* Numbers of columns. Release `indices` with g_free. */
struct selection {
    size_t count;
    size_t *indices;
};

/* `settings` may be NULL. */
struct table *table_open(const char *path, const struct table_settings *settings,
                         struct error *error);
/* The same for a descriptor, which it takes over. */
struct table *table_open_descriptor(int descriptor, const char *path,
                                    const struct table_settings *settings, struct error *error);
void table_close(struct table *table);

/* Each item is a name, a pattern in which only * is special, a number from 0, or a range
 * "FIRST..LAST". Patterns and ranges leave out the columns in `taken`, which may be NULL. Patterns
 * also leave out time, and "*" alone, for which an empty list stands, leaves out text. */
bool table_select(const struct table *table, struct texts items, const struct selection *taken,
                  struct selection *selection, struct error *error);

/* `expression` is a literal, and is compiled once: a folder may have thousands of files. A text of
 * NULL matches nothing. */
bool regex_matches(const char *expression, const char *text);
/* Only * is special. */
bool name_matches(const char *pattern, const char *name);
bool selection_has(const struct selection *selection, size_t index);
/* "a, b, c and 7 more", of all columns if `selection` is NULL. Release it with g_free. */
char *table_list_names(const struct table *table, const struct selection *selection);

/* For rows that are matched with something else by their number: refuses if the first is in doubt.
 */
bool table_check_first_row(const struct table *table, struct error *error);

/* The greatest sample that its type or format can hold, or 0. The least is a step further out. */
double table_full_scale(const struct table *table);

/* Once any columns are wanted, a bad cell in another is no error. */
void table_want(struct table *table, const struct selection *selection);

/* So many rows of doubles stay in the cache. */
static inline size_t table_batch_rows(const struct table *table)
{
    return max_count(16384 / table->width, 1);
}

/* Reads up to `limit` rows into values[limit][width]; missing cells are NAN. *count is 0 only once
 * the table has `ended`, or when a pipe or a socket has been silent for a tenth of a second. */
bool table_read(struct table *table, double *values, size_t limit, size_t *count,
                struct error *error);
/* The same without converting or copying, if table_can_view(): rows of `type`, valid until the next
 * call. */
bool table_view(struct table *table, const void **rows, size_t limit, size_t *count,
                struct error *error);
bool table_can_view(const struct table *table);
/* Once such rows have been used: whether the file held them all the while. */
bool table_check_view(const struct table *table, struct error *error);

/* A table in memory. Release `values` with g_free. */
struct table_data {
    size_t rows, columns;
    double *values; /* row by row; missing cells are NAN */
};

/* Reads the selected columns to the end; there is at least one row. */
bool table_read_all(struct table *table, const struct selection *selection, struct table_data *data,
                    struct error *error);
/* Opens, selects, reads all and closes. */
bool table_load(const char *path, const struct table_settings *settings, struct texts columns,
                struct table_data *data, struct error *error);
