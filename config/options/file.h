/* Data that comes as a table: a file or a stream. */
#pragma once

#include <jansson.h>

#include "config/options/states.h"
#include "core/tasks/symbols.h"

#define TABLE_MAX_COLUMNS (1 << 23)
#define TEXT_MAX_COLUMNS 16384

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
    BLANK_LINES_TRIAL,
};

enum each_file {
    FILE_IS_TRIAL,
    FILE_IS_STEP,
    FILE_IS_ROWS,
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
    bool rows_are_trials; /* an array's first axis counts them, and time is its second */

    /* What the other keys name, by which a container's arrays are chosen. The leading items are
     * those of the states, or of a task's input. */
    struct texts leading, others;
    bool survey; /* where arrays differ in length and nothing chooses, take the largest */
};

/* How the columns of a file or a stream become frames, or samples for the framer. */
struct columns_config {
    struct texts states, exclude, input, target;
    json_t *symbols;
    struct symbol_settings alphabet; /* what that says */
    const char *marker, *trial, *label, *group;
    struct texts classes;
    struct texts test_paths, test_variables;
    enum each_file each_file;
    const char *file_name;
    struct texts time;
    double rate;
    struct reals clip, input_range;
    struct states_config making;
    struct table_settings table;
};

/* The key by which some of the data is kept for the test, or NULL. */
static inline const char *columns_test_key(const struct columns_config *columns)
{
    return columns->test_paths.count       ? "test_path"
           : columns->test_variables.count ? "test_variables"
                                           : NULL;
}

struct file_config {
    struct texts paths;
    const char *path; /* the first of them */
    struct columns_config columns;
};

struct stream_config {
    const char *endpoint; /* NULL: standard input */
    struct texts names;
    bool live, encrypt;
    struct columns_config columns;
};

#define SYMBOLS_HELP \
    "Whether the targets are symbols, and so have error rates: a list of their levels, `true` to " \
    "take the levels from the targets, `false`, or `auto` if they are -3, -1, 1 and 3."
/* An error starts with "symbols: ". */
bool symbols_parse(const json_t *value, struct symbol_settings *settings, struct error *error);

extern const struct option_table table_options; /* included beside the key that names a file */
extern const struct option_table trial_options; /* of struct columns_config, and shared by tasks */
extern const struct option_table file_options;
extern const struct option_table stream_options;
