#include "proto/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

#define IPC "ipc://"

void socket_set(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

void *socket_new(void *context, int type, long max_bytes)
{
    void *socket = zmq_socket(context, type);
    const int64_t limit = max_bytes;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &limit, sizeof limit);
    socket_set(socket, ZMQ_LINGER, 0);
    return socket;
}

void context_close(void *context)
{
    while (context && zmq_ctx_term(context) != 0 && errno == EINTR)
        continue;
}

static bool in_use(const char *endpoint, struct error *error)
{
    return error_runtime(error,
                         "%s is already in use, perhaps by another reservoird; stop that "
                         "or choose another endpoint",
                         endpoint);
}

static bool bind_plainly(void *socket, const char *endpoint, struct error *error)
{
    /* libzmq binds to addresses and interfaces, but not to host names. */
    g_autoptr(GString) address = g_string_new(endpoint);
    g_string_replace(address, "tcp://localhost:", "tcp://127.0.0.1:", 1);
    if (zmq_bind(socket, address->str) == 0)
        return true;
    if (errno == EADDRINUSE)
        return in_use(endpoint, error);
    const bool misspelt = errno == EINVAL || errno == EPROTONOSUPPORT || errno == ENODEV;
    return error_input(error, "cannot bind \"%s\": %s%s", endpoint, zmq_strerror(errno),
                       misspelt ? "; write tcp://127.0.0.1:PORT or ipc:///PATH" : "");
}

/* Only a socket that nobody answers on, left by a process that died, may be replaced. */
static bool check_vacant(const char *endpoint, const struct sockaddr_un *address,
                         struct error *error)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return error_input(error, "%s exists and is not a socket; choose another path",
                           address->sun_path);
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const bool dead = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                      errno == ECONNREFUSED;
    close(probe);
    return dead || in_use(endpoint, error);
}

static bool bind_ipc(void *socket, const char *endpoint, bool private, struct error *error)
{
    const char *path = endpoint + strlen(IPC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return error_input(error, "%s is too long for a socket; the limit is %zu bytes", path,
                           sizeof address.sun_path - 1);
    if (*path == '@' || *path == '*' || !*path)
        return error_input(error, "%s needs a path in the file system", endpoint);

    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, private ? 0700 : 0777) != 0)
        return error_input(error, "cannot make %s: %s", folder, g_strerror(errno));
    /* Keeps two daemons that start together from both finding the path vacant. */
    const int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; tries < 100 && flock(lock, LOCK_EX | LOCK_NB) && errno == EAGAIN; tries++)
        g_usleep(10000);

    const mode_t mask = umask(0177);
    if (!private)
        umask(mask);
    const bool bound =
        check_vacant(endpoint, &address, error) && bind_plainly(socket, endpoint, error);
    umask(mask);
    if (lock >= 0)
        close(lock);
    return bound;
}

bool endpoint_bind(void *socket, const char *endpoint, bool private, struct error *error)
{
    return g_str_has_prefix(endpoint, IPC) ? bind_ipc(socket, endpoint, private, error)
                                           : bind_plainly(socket, endpoint, error);
}

void endpoint_close(void *socket)
{
    char endpoint[256] = "";
    size_t size = sizeof endpoint;
    if (!socket)
        return;
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &size);
    if (g_str_has_prefix(endpoint, IPC))
        unlink(endpoint + strlen(IPC));
    zmq_close(socket);
}

char *endpoint_in_runtime_directory(const char *name)
{
    return g_strconcat(IPC, g_get_user_runtime_dir(), "/reservoird/", name, NULL);
}

char *endpoint_default_control(void)
{
    const char *chosen = g_getenv("RESERVOIRD_CONTROL");
    return chosen && *chosen ? g_strdup(chosen) : endpoint_in_runtime_directory("control");
}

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
