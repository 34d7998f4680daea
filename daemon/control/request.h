/* A request on the control socket, checked; docs/control.md is the specification. */
#pragma once

#include <jansson.h>

#include "core/basics.h"
#include "core/error.h"

enum verb {
    VERB_STATUS,
    VERB_CONFIG,
    VERB_RELOAD,
    VERB_SET,
    VERB_TRAIN,
    VERB_FREEZE,
    VERB_RESET,
    VERB_SAVE,
    VERB_LOAD,
    VERB_RECORD,
    VERB_COUNT,
};

extern const char *const verb_names[VERB_COUNT];

struct request {
    enum verb verb;
    const char *readout; /* NULL: all */
    const char *name;    /* a plain file name */
    uint64_t frames;     /* or COUNT_UNSET */
    bool force, stop;
    const char **values; /* "key=value"; ends with NULL */
    json_t *json;        /* owns the texts */
};

/* Call request_clear() whatever the result. */
bool request_parse(const char *bytes, size_t size, struct request *request, struct error *error);
void request_clear(struct request *request);

json_t *request_refusal(const struct error *error);
/* If a request is waiting on the REP socket, sends what `answer` makes of its bytes. */
void request_serve(void *socket, json_t *(*answer)(void *context, const char *bytes, size_t size),
                   void *context);
