#include "proto/keys.h"

#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <zmq.h>

#include "proto/endpoint.h"

#define MAX_KEY_FILE_BYTES (1 << 20)

static bool write_key(const char *path, const char *title, const char *key, int mode,
                      struct error *error)
{
    g_autofree char *text = g_strdup_printf("# reservoird %s\n%s\n", title, key);
    g_autoptr(GError) problem = NULL;
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, mode,
                                    &problem) ||
           error_runtime(error, "%s", problem->message);
}

bool keys_generate(const char *path, char public_key[KEY_TEXT_SIZE], struct error *error)
{
    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(public_path, G_FILE_TEST_EXISTS))
        return error_input(error, "%s or %s exists; choose another name", path, public_path);
    char secret_key[KEY_TEXT_SIZE];
    if (zmq_curve_keypair(public_key, secret_key) != 0)
        return error_runtime(error, "cannot make a key: %s", zmq_strerror(errno));
    return write_key(path, "secret key: keep it to yourself", secret_key, 0600, error) &&
           write_key(public_path, "public key", public_key, 0644, error);
}

static bool is_key(const char *text)
{
    uint8_t bytes[32];
    return strlen(text) == KEY_TEXT_SIZE - 1 && !strchr(text, ' ') && zmq_z85_decode(bytes, text);
}

char **keys_read(const char *path, struct error *error)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) problem = NULL;
    struct stat status;
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_size > MAX_KEY_FILE_BYTES)) {
        error_input(error, "%s is not a key file", path);
        return NULL;
    }
    if (!g_file_get_contents(path, &text, NULL, &problem)) {
        error_input(error, "%s", problem->message);
        return NULL;
    }
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; lines[i]; i++) {
        const char *line = g_strstrip(lines[i]);
        if (is_key(line)) { /* before comments, since a key may begin with # */
            g_strv_builder_add(builder, line);
        } else if (*line && *line != '#') {
            error_input(error,
                        "%s:%zu: expected a key of 40 characters, as `reservoir keygen` "
                        "writes",
                        path, i + 1);
            return NULL;
        }
    }
    g_auto(GStrv) keys = g_strv_builder_end(builder);
    if (*keys)
        return g_steal_pointer(&keys);
    error_input(error, "%s holds no key", path);
    return NULL;
}

bool keys_secure_server(void *socket, const char *secret_path, struct error *error)
{
    g_auto(GStrv) secret = keys_read(secret_path, error);
    if (!secret)
        return false;
    socket_set(socket, ZMQ_CURVE_SERVER, 1);
    zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, "reservoird", strlen("reservoird"));
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, *secret, KEY_TEXT_SIZE);
    return true;
}

bool keys_secure_client(void *socket, const char *secret_path, const char *server_path,
                        struct error *error)
{
    if (!secret_path && !server_path)
        return true;
    if (!secret_path || !server_path)
        return error_input(error, "CURVE needs both --key and --server-key");
    g_auto(GStrv) secret = keys_read(secret_path, error);
    g_auto(GStrv) server = secret ? keys_read(server_path, error) : NULL;
    if (!server)
        return false;
    char public_key[KEY_TEXT_SIZE];
    zmq_curve_public(public_key, *secret);
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, *secret, KEY_TEXT_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, KEY_TEXT_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, *server, KEY_TEXT_SIZE);
    return true;
}
