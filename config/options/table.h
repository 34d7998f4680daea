/* What a user can say about a data file that the file does not say itself. */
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

/* All zeros leaves everything to the file. */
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

/* For OPTION_INCLUDE beside the key that names the file. */
extern const struct option_table table_options;
