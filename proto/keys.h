/* CURVE keys in files: Z85 text, one key a line, and # for comments. */
#pragma once

#include "core/error.h"

#define KEY_TEXT_SIZE 41

/* Writes a secret key to `path`, for its owner only, and the public one to `path`.pub. */
bool keys_generate(const char *path, char public_key[KEY_TEXT_SIZE], struct error *error);
/* At least one key. Release the list with g_strfreev. */
char **keys_read(const char *path, struct error *error);

bool keys_secure_server(void *socket, const char *secret_path, struct error *error);
/* With neither path, it leaves the socket plain. */
bool keys_secure_client(void *socket, const char *secret_path, const char *server_path,
                        struct error *error);
