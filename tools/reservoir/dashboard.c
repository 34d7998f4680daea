/* `reservoir dashboard`: this thread subscribes and remembers, and the server's thread shows it. */
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <unistd.h>

#include "drivers/os/signals.h"
#include "tools/dashboard/history.h"
#include "tools/dashboard/page_files.h"
#include "tools/reservoir/command.h"

static struct {
    int port;
    char *address, **hosts;
    char *telemetry, *stream;
} options = {.port = 9875};

static const GOptionEntry entries[] = {
    {"port", 0, 0, G_OPTION_ARG_INT, &options.port, "Instead of 9875; 0 takes any free one", "N"},
    {"bind", 0, 0, G_OPTION_ARG_STRING, &options.address,
     "Instead of 127.0.0.1; whoever can reach it can watch", "ADDRESS"},
    {"allow-host", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.hosts,
     "Answer to this host name too; may be repeated", "NAME"},
    {"telemetry", 0, 0, G_OPTION_ARG_FILENAME, &options.telemetry,
     "The telemetry socket, instead of asking the daemon", "ENDPOINT"},
    {"stream", 0, 0, G_OPTION_ARG_FILENAME, &options.stream, "The stream socket, likewise",
     "ENDPOINT"},
    {0},
};

static const char *address(void)
{
    return options.address ?: "127.0.0.1";
}

#define DYGRAPHS "/usr/share/javascript/dygraphs/dygraph.min.js"

#define DECLARE(path, name) \
    extern unsigned char(name)[]; \
    extern unsigned int name##_len;
PAGE_FILES(DECLARE)

/* Our own files, which are built into the program. */
#define ASSET(path, name) {path, name, &name##_len},
static const struct {
    const char *path;
    const unsigned char *bytes;
    const unsigned *size;
} assets[] = {PAGE_FILES(ASSET)};

static const char *asset_type(const char *path)
{
    return g_str_has_suffix(path, ".js")    ? "text/javascript; charset=utf-8"
           : g_str_has_suffix(path, ".css") ? "text/css; charset=utf-8"
           : g_str_has_suffix(path, ".svg") ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

#define MAX_CONNECTIONS 256
#define IDLE_SECONDS 30

struct server {
    struct history *history;
    pthread_mutex_t lock; /* over the history, which the server's thread only reads */
    char *dygraphs;       /* the system's copy */
    size_t dygraphs_size;
    struct MHD_Daemon *http;
};

static bool is_loopback(const char *host)
{
    return g_ascii_strcasecmp(host, "localhost") == 0 || g_str_equal(host, "::1") ||
           (g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127."));
}

/* Any web site can point a name of its own at this computer and then read the answers. Ports are
 * not compared, since an ssh tunnel may change them. */
static bool is_our_host(const char *header)
{
    g_autofree char *url = g_strconcat("http://", header, NULL), *host = NULL;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL))
        return false;
    for (char **name = options.hosts; name && *name; name++)
        if (g_ascii_strcasecmp(host, *name) == 0)
            return true;
    return is_loopback(host) ||
           (!is_loopback(address()) &&
            (g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, g_get_host_name()) == 0));
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               const void *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "Content-Security-Policy", "default-src 'self'");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    const enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return respond(connection, status, "text/plain; charset=utf-8", why, strlen(why));
}

static const char *argument(struct MHD_Connection *connection, const char *key)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, key) ?: "";
}

static enum MHD_Result serve_view(struct server *server, struct MHD_Connection *connection)
{
    const char *span = argument(connection, "span");
    const struct view_choice choice = {
        .readout = argument(connection, "readout"),
        .target = g_ascii_strtoull(argument(connection, "target"), NULL, 10),
        .span = g_str_equal(span, "first")    ? SPAN_FIRST
                : g_str_equal(span, "latest") ? SPAN_LATEST
                                              : SPAN_WHOLE,
    };
    pthread_mutex_lock(&server->lock);
    json_t *view = view_json(server->history, &choice);
    g_autofree char *text = json_dumps(view, JSON_COMPACT);
    json_decref(view); /* it shares values with the history */
    pthread_mutex_unlock(&server->lock);
    return text ? respond(connection, MHD_HTTP_OK, "application/json", text, strlen(text)) : MHD_NO;
}

static enum MHD_Result serve_metrics(struct server *server, struct MHD_Connection *connection)
{
    pthread_mutex_lock(&server->lock);
    g_autofree char *text = prometheus_text(server->history);
    pthread_mutex_unlock(&server->lock);
    return respond(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text,
                   strlen(text));
}

static enum MHD_Result serve(struct server *server, struct MHD_Connection *connection,
                             const char *path)
{
    if (g_str_equal(path, "/view"))
        return serve_view(server, connection);
    if (g_str_equal(path, "/metrics"))
        return serve_metrics(server, connection);
    if (g_str_equal(path, "/dygraph.js"))
        return respond(connection, MHD_HTTP_OK, asset_type(path), server->dygraphs,
                       server->dygraphs_size);
    for (size_t i = 0; i < LENGTH_OF(assets); i++)
        if (g_str_equal(assets[i].path, g_str_equal(path, "/") ? "/index.html" : path))
            return respond(connection, MHD_HTTP_OK, asset_type(path), assets[i].bytes,
                           *assets[i].size);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page.\n");
}

static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version, (void)upload;
    if (!is_our_host(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "The dashboard does not answer to this name; see its --allow-host.\n");
    if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "The dashboard only watches.\n");
    /* Answering before the whole request is in would close the connection. */
    if (!*request || *upload_size) {
        *request = server;
        *upload_size = 0;
        return MHD_YES;
    }
    return serve(server, connection, path);
}

/* Not left to libmicrohttpd, which does not say why it failed. */
static int listen_on(const char *host, int port, struct error *error)
{
    g_autofree char *service = g_strdup_printf("%d", port);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    if (getaddrinfo(host, service, &hints, &address) != 0) {
        error_input(error, "--bind: \"%s\" is not an address such as 127.0.0.1 or 0.0.0.0", host);
        return -1;
    }
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        error_runtime(error, "cannot serve on %s, port %d: %s; choose another with --%s", host,
                      port, g_strerror(errno),
                      errno == EADDRINUSE || errno == EACCES ? "port" : "bind");
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(address);
    return listener;
}

static void print_url(const struct server *server)
{
    const bool wildcard = g_str_equal(address(), "0.0.0.0") || g_str_equal(address(), "::");
    g_autofree char *url = g_uri_join(
        G_URI_FLAGS_NONE, "http", NULL, wildcard ? g_get_host_name() : address(),
        MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_BIND_PORT)->port, "/", NULL, NULL);
    puts(url);
    fflush(stdout);
}

static bool start(struct server *server, struct error *error)
{
    g_autoptr(GError) problem = NULL;
    if (!g_file_get_contents(DYGRAPHS, &server->dygraphs, &server->dygraphs_size, &problem))
        return error_runtime(error, "%s; install the package libjs-dygraphs", problem->message);
    const int listener = listen_on(address(), options.port, error);
    if (listener < 0)
        return false;
    server->http = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                    handle, server, MHD_OPTION_LISTEN_SOCKET, listener,
                                    MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    return server->http || error_runtime(error, "cannot start the HTTP server");
}

static void listen_until_stopped(struct subscriber *subscriber, struct history *history,
                                 pthread_mutex_t *lock)
{
    while (!signals_stop_wanted()) {
        struct message message;
        const bool received = subscriber_next(subscriber, &message);
        pthread_mutex_lock(lock);
        history_set_status(history, subscriber_status(subscriber));
        const bool changed = received && history_take(history, &message);
        pthread_mutex_unlock(lock);
        if (changed) {
            g_auto(GStrv) topics = history_topics(history);
            subscriber_follow(subscriber, (const char *const *)topics);
        }
    }
}

static bool run(const struct invocation *invocation, struct error *error)
{
    if (options.port < 0 || options.port > UINT16_MAX)
        return error_input(error, "--port: expected 0 to %d", UINT16_MAX);
    const struct subscriber_settings settings = {
        .control = invocation->control,
        .telemetry = options.telemetry,
        .stream = options.stream,
        .topics = (const char *[]){"metrics", "weights", "events", NULL},
        .with_stream = true,
    };
    signals_connect(NULL, NULL);
    struct subscriber *subscriber = subscriber_open(&settings, error);
    if (!subscriber)
        return false;
    struct server server = {history_new(), PTHREAD_MUTEX_INITIALIZER};
    const bool ok = start(&server, error);
    if (ok) {
        print_url(&server);
        listen_until_stopped(subscriber, server.history, &server.lock);
        MHD_stop_daemon(server.http);
    }
    g_free(server.dygraphs);
    history_free(server.history);
    subscriber_close(subscriber);
    return ok;
}

const struct command dashboard_command = {
    .name = "dashboard",
    .operands = "",
    .summary = "Serve a live page for a browser, and /metrics for Prometheus",
    .traits = TAKES_CONTROL,
    .options = entries,
    .run = run,
};
