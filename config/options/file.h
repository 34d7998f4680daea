/* Data that comes as a table: a file or a stream. */
#pragma once

#include <jansson.h>

#include "config/option.h"
#include "core/tasks/symbols.h"

#define TABLE_MAX_COLUMNS 16384

enum table_delimiter {
    DELIMITER_AUTO,
    DELIMITER_TAB,
    DELIMITER_SEMICOLON,
    DELIMITER_COMMA,
    DELIMITER_SPACE,
};

enum table_decimal {
    DECIMAL_AUTO,
    DECIMAL_POINT,
    DECIMAL_COMMA,
};

enum table_header {
    HEADER_AUTO,
    HEADER_NAMES,
    HEADER_NONE,
};

enum table_blank_lines {
    BLANK_LINES_AUTO,
    BLANK_LINES_SKIP,
    BLANK_LINES_MISSING,
};

/* What a user can say about a data file that it does not say itself. All zeros says nothing. */
struct table_settings {
    enum table_delimiter delimiter;
    enum table_decimal decimal;
    enum table_header header;
    uint64_t skip_lines, data_line;
    enum table_blank_lines blank_lines;

    const char *dtype; /* makes it raw binary */
    uint64_t channels, skip_bytes;

    struct texts variables;
    bool transpose;
    bool rows_are_trials; /* an array is then one column, read row after row */
};

/* How the columns of a file or a stream become frames, or samples for the framer. */
struct columns_config {
    struct texts states, exclude, input, target;
    json_t *symbols;
    struct symbol_settings alphabet; /* what that says */
    const char *marker, *trial;
    struct texts time;
    double rate;
    struct reals clip, offset;
    struct table_settings table;
};

struct file_config {
    struct texts paths;
    const char *path; /* the first of them */
    struct columns_config columns;
};

struct stream_config {
    const char *endpoint; /* NULL: standard input */
    struct texts names;
    bool live;
    struct columns_config columns;
};

#define SYMBOLS_HELP \
    "Whether the targets are symbols, and so have error rates: a list of their levels, `true` to " \
    "take the levels from the targets, `false`, or `auto` if they are -3, -1, 1 and 3."
/* An error starts with "symbols: ". */
bool symbols_parse(const json_t *value, struct symbol_settings *settings, struct error *error);

extern const struct option_table table_options; /* included beside the key that names a file */
extern const struct option_table file_options;
extern const struct option_table stream_options;
