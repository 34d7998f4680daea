/* Data that comes as a table: a file or a stream. */
#pragma once

#include "config/option.h"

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

/* What a user can say about a data file that it does not say itself. All zeros says nothing. */
struct table_settings {
    enum table_delimiter delimiter;
    enum table_decimal decimal;
    enum table_header header;
    uint64_t skip_lines;

    const char *dtype; /* makes it raw binary */
    uint64_t channels, skip_bytes;

    struct texts variables;
    bool transpose;
};

enum symbols_choice {
    SYMBOLS_AUTO,
    SYMBOLS_TRUE,
    SYMBOLS_FALSE,
};

/* How the columns of a file or a stream become frames, or samples for the framer. */
struct columns_config {
    struct texts states, exclude, input, target;
    enum symbols_choice symbols;
    const char *marker;
    double rate;
    struct reals clip;
    struct table_settings table;
};

struct file_config {
    const char *path;
    struct columns_config columns;
};

struct stream_config {
    const char *endpoint; /* NULL: standard input */
    struct texts names;
    bool live;
    struct columns_config columns;
};

extern const struct option_table table_options; /* included beside the key that names a file */
extern const struct option_table file_options;
extern const struct option_table stream_options;
