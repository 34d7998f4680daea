/* The asking end of the control socket. */
#pragma once

#include <jansson.h>

#include "core/error.h"

#define MAX_REQUEST_BYTES (256 << 10)

struct control_address {
    const char *endpoint;   /* NULL: the default */
    const char *key;        /* for CURVE: the file with our secret key, */
    const char *server_key; /* and the file with the daemon's public key */
};

/* Sends {"command": ...} and takes over the reference to it. Gives the reply if that says "ok";
 * a refusal, or silence, is an error. It never waits for long on a dead daemon. */
json_t *control_request(const struct control_address *address, json_t *request,
                        struct error *error);

/* Where a daemon says that it publishes. */
struct publishers {
    char *telemetry, *stream; /* as seen from here; NULL if off or out of reach */
    bool encrypted;
    double interval; /* seconds between metrics */
};

bool publishers_ask(const struct control_address *address, struct publishers *publishers,
                    struct error *error);
void publishers_clear(struct publishers *publishers);

/* What to connect to, to reach a socket that was bound as `bound` by the daemon whose control
 * socket is at `control`. NULL if that cannot be done. Release it with g_free. */
char *publishers_reach(const char *bound, const char *control);
