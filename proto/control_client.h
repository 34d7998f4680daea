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
