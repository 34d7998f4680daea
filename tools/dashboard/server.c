#include "tools/dashboard/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include "tools/dashboard/assets.h"
#include "tools/dashboard/prometheus.h"
#include "tools/dashboard/view.h"

#define MAX_CONNECTIONS 256
#define IDLE_SECONDS 30

struct server {
    struct server_settings settings;
    GHashTable *assets;
    struct MHD_Daemon *http;
};

static bool is_loopback(const char *host)
{
    return g_ascii_strcasecmp(host, "localhost") == 0 || g_str_equal(host, "::1") ||
           (g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127."));
}

/* Any web site can point a name of its own at this computer and then read the answers. Ports are
 * not compared, since an ssh tunnel may change them. */
static bool is_our_host(const struct server *server, const char *header)
{
    g_autofree char *url = g_strconcat("http://", header, NULL), *host = NULL;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL))
        return false;
    for (const char *const *name = server->settings.hosts; name && *name; name++)
        if (g_ascii_strcasecmp(host, *name) == 0)
            return true;
    return is_loopback(host) ||
           (!is_loopback(server->settings.address) &&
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

static enum MHD_Result serve_view(const struct server *server, struct MHD_Connection *connection)
{
    const char *span = argument(connection, "span");
    const struct view_choice choice = {
        .readout = argument(connection, "readout"),
        .target = g_ascii_strtoull(argument(connection, "target"), NULL, 10),
        .span = g_str_equal(span, "first")    ? SPAN_FIRST
                : g_str_equal(span, "latest") ? SPAN_LATEST
                                              : SPAN_WHOLE,
    };
    pthread_mutex_lock(server->settings.lock);
    json_t *view = view_json(server->settings.history, &choice);
    g_autofree char *text = json_dumps(view, JSON_COMPACT);
    json_decref(view); /* it shares values with the history */
    pthread_mutex_unlock(server->settings.lock);
    return text ? respond(connection, MHD_HTTP_OK, "application/json", text, strlen(text)) : MHD_NO;
}

static enum MHD_Result serve_metrics(const struct server *server, struct MHD_Connection *connection)
{
    pthread_mutex_lock(server->settings.lock);
    g_autofree char *text = prometheus_text(server->settings.history);
    pthread_mutex_unlock(server->settings.lock);
    return respond(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text,
                   strlen(text));
}

static enum MHD_Result serve(const struct server *server, struct MHD_Connection *connection,
                             const char *path)
{
    if (g_str_equal(path, "/view"))
        return serve_view(server, connection);
    if (g_str_equal(path, "/metrics"))
        return serve_metrics(server, connection);
    GBytes *asset =
        g_hash_table_lookup(server->assets, g_str_equal(path, "/") ? "/index.html" : path);
    return asset ? respond(connection, MHD_HTTP_OK, asset_type(path), g_bytes_get_data(asset, NULL),
                           g_bytes_get_size(asset))
                 : refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page.\n");
}

static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version, (void)upload;
    if (!is_our_host(server, MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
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

static bool start(struct server *server, struct error *error)
{
    const int listener = listen_on(server->settings.address, server->settings.port, error);
    if (listener < 0)
        return false;
    server->http = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                    handle, server, MHD_OPTION_LISTEN_SOCKET, listener,
                                    MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    return server->http || error_runtime(error, "cannot start the HTTP server");
}

struct server *server_open(const struct server_settings *settings, struct error *error)
{
    struct server *server = g_new(struct server, 1);
    *server = (struct server){*settings, assets_load(error)};
    if (!server->assets || !start(server, error))
        g_clear_pointer(&server, server_close);
    return server;
}

void server_close(struct server *server)
{
    g_clear_pointer(&server->http, MHD_stop_daemon);
    g_clear_pointer(&server->assets, g_hash_table_unref);
    g_free(server);
}

char *server_url(const struct server *server)
{
    const char *address = server->settings.address;
    const bool wildcard = g_str_equal(address, "0.0.0.0") || g_str_equal(address, "::");
    return g_uri_join(G_URI_FLAGS_NONE, "http", NULL, wildcard ? g_get_host_name() : address,
                      MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_BIND_PORT)->port, "/", NULL,
                      NULL);
}
