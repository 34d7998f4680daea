/* Sockets that other programs connect to, and who may. */
#pragma once

#include "config/config.h"

/* Admits only the listed CURVE keys to the context's sockets: ZeroMQ alone would admit any. */
struct authenticator *authenticator_open(void *context, const char *allowed_keys_path,
                                         struct error *error);
/* Once the context is closed. It may be NULL. */
void authenticator_join(struct authenticator *authenticator);

/* A source's socket, in a context of its own. Set the socket's options between the two calls. */
struct listener {
    void *context, *socket;
    struct authenticator *authenticator;
};

struct listener listener_new(int type, long max_bytes);
/* Only its owner can use an ipc socket. With `curve`, only those whom that section allows can. */
bool listener_bind(struct listener *listener, const char *endpoint,
                   const struct control_config *curve, struct error *error);
/* It may be all zeros. */
void listener_close(struct listener *listener);
