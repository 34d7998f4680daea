/* Making, binding and securing ZeroMQ sockets without its surprises. */
#pragma once

#include "core/error.h"

/* A socket that never delays the exit and refuses incoming frames larger than `max_bytes`. */
void *socket_new(void *context, int type, long max_bytes);
void socket_set(void *socket, int option, int value);
/* Waits for its sockets to close, even if a signal comes. NULL is left alone. */
void context_close(void *context);

/* Unlike zmq_bind, this leaves alone an ipc path that another process serves or that is no socket.
 * Only its owner can use an ipc socket that is `private`. */
bool endpoint_bind(void *socket, const char *endpoint, bool private, struct error *error);
/* Closes a bound socket, if there is one, and removes its ipc path. */
void endpoint_close(void *socket);

/* Release these two with g_free. */
char *endpoint_in_runtime_directory(const char *name);
/* $RESERVOIRD_CONTROL, or one in the user's runtime directory. */
char *endpoint_default_control(void);

/* CURVE keys in files: Z85 text, one key a line, and # for comments. */

#define KEY_TEXT_SIZE 41

/* Writes a secret key to `path`, for its owner only, and the public one to `path`.pub. */
bool keys_generate(const char *path, char public_key[KEY_TEXT_SIZE], struct error *error);
/* At least one key. Release the list with g_strfreev. */
char **keys_read(const char *path, struct error *error);

bool keys_secure_server(void *socket, const char *secret_path, struct error *error);
/* With neither path, it leaves the socket plain. */
bool keys_secure_client(void *socket, const char *secret_path, const char *server_path,
                        struct error *error);
