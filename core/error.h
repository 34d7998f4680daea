#pragma once

#include <stdbool.h>

/* The values are the programs' exit statuses. */
enum error_kind {
    ERROR_NONE = 0,
    ERROR_RUNTIME = 1, /* something failed while running */
    ERROR_INPUT = 2,   /* bad usage, configuration or data */
};

/* The text names the thing, the place and the cure. When it starts with a configuration key and a
 * colon, config_locate() can put the file and line before it. */
struct error {
    enum error_kind kind;
    char text[1024];
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

PRINTF_LIKE(3) void error_set(struct error *error, enum error_kind kind, const char *format, ...);
PRINTF_LIKE(2) void error_prefix(struct error *error, const char *format, ...);

/* Both are false, so that a function can end with `return error_input(...)`. */
#define error_input(error, ...) error_failed((error_set(error, ERROR_INPUT, __VA_ARGS__), 0))
#define error_runtime(error, ...) error_failed((error_set(error, ERROR_RUNTIME, __VA_ARGS__), 0))

static inline bool error_failed(int ignored)
{
    (void)ignored;
    return false;
}
