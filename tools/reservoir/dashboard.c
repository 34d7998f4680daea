/* `reservoir dashboard`: this thread subscribes and remembers, and the server's thread shows it. */
#include "drivers/os/signals.h"
#include "tools/dashboard/server.h"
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

static bool serve(struct subscriber *subscriber, struct history *history, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct server_settings settings = {options.address ?: "127.0.0.1", options.port,
                                             (const char *const *)options.hosts, history, &lock};
    struct server *server = server_open(&settings, error);
    if (!server)
        return false;
    g_autofree char *url = server_url(server);
    puts(url);
    fflush(stdout);
    listen_until_stopped(subscriber, history, &lock);
    server_close(server);
    return true;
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
    struct history *history = history_new();
    const bool ok = serve(subscriber, history, error);
    history_free(history);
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
