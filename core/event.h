/* How any part, real-time or not, says that something happened. */
#pragma once

#include "core/basics.h"
#include "core/error.h"

#define NAME_SIZE 64

enum event_level {
    EVENT_INFO,
    EVENT_WARNING,
    EVENT_ERROR,
};

struct event {
    enum event_level level;
    const char *kind; /* a string literal that scripts match on: "locked", "diverged" */
    uint64_t frame;
    char readout[NAME_SIZE]; /* empty unless it concerns one readout */
    char message[400];
};

/* A sink serves one thread. One with no `deliver` discards. */
struct event_sink {
    void (*deliver)(void *context, const struct event *event);
    void *context;
    const char *readout;
};

PRINTF_LIKE(5)
REALTIME void event_raise(const struct event_sink *sink, enum event_level level, const char *kind,
                          uint64_t frame, const char *format, ...);
