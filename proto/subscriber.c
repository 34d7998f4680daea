#include "proto/subscriber.h"

#include <errno.h>
#include <glib.h>
#include <math.h>
#include <zmq.h>

#include "proto/endpoint.h"
#include "proto/json.h"

#define MAX_MESSAGE_BYTES (256 << 20)
#define MAX_PARTS 3
#define BACKLOG 200
#define BLOCK_BACKLOG 10000
#define WAIT_MS 100
/* Short, since learning is at its most interesting when a run has just begun. */
#define RECONNECT_MS 20
#define ASK_EVERY 0.2
#define KEEPALIVE_SECONDS 5
#define REFUSALS 3 /* a daemon that is being killed may break off a handshake too */
#define STALE_AFTER 2.0
#define STALE_AFTER_INTERVALS 2.5

struct subscription {
    char *endpoint;
    void *socket;
    bool encrypted;
    char **topics;
};

struct subscriber {
    struct subscriber_settings settings;
    void *context, *monitor;
    /* Previews come in bursts, which on a shared connection would crowd out the other blocks. */
    struct subscription telemetry, blocks, previews;

    bool answered;     /* the control socket, when it was last asked */
    bool connected;    /* the telemetry */
    bool greeted;      /* by metrics, so that the stream is known to be of the same run */
    unsigned refusals; /* in a row */
    struct error problem;
    double asked_at, connected_at, heard_at, block_at;
    double interval; /* as the latest metrics give it */

    zmq_msg_t parts[MAX_PARTS + 1]; /* the last takes whatever is too many */
    char topic[256];
    json_t *body;
};

static double now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static void set_topics(const struct subscription *subscription, int option, char **topics)
{
    for (size_t i = 0; subscription->socket && topics && topics[i]; i++)
        zmq_setsockopt(subscription->socket, option, topics[i], strlen(topics[i]));
}

static void disconnect(struct subscriber *subscriber, struct subscription *subscription)
{
    if (subscription == &subscriber->telemetry && subscription->socket) {
        zmq_socket_monitor(subscription->socket, NULL, 0);
        g_clear_pointer(&subscriber->monitor, zmq_close);
        subscriber->connected = subscriber->greeted = false;
    }
    g_clear_pointer(&subscription->socket, zmq_close);
    g_clear_pointer(&subscription->endpoint, g_free);
}

static void monitor_connection(struct subscriber *subscriber)
{
    /* libzmq frees a name some time after its socket closes, so each monitor has a new one. */
    g_autofree char *name = g_strdup_printf("inproc://%" G_GINT64_FORMAT, g_get_monotonic_time());
    zmq_socket_monitor(subscriber->telemetry.socket, name,
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                           ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_DISCONNECTED);
    subscriber->monitor = socket_new(subscriber->context, ZMQ_PAIR, -1);
    socket_set(subscriber->monitor, ZMQ_RCVHWM, 0);
    zmq_connect(subscriber->monitor, name);
}

static bool connect_to(struct subscriber *subscriber, struct subscription *subscription,
                       const char *endpoint, bool encrypted, struct error *error)
{
    if (g_strcmp0(endpoint, subscription->endpoint) == 0 && encrypted == subscription->encrypted)
        return true;
    disconnect(subscriber, subscription);
    if (!endpoint)
        return true;
    subscription->endpoint = g_strdup(endpoint);
    subscription->encrypted = encrypted;
    subscription->socket = socket_new(subscriber->context, ZMQ_SUB, MAX_MESSAGE_BYTES);
    socket_set(subscription->socket, ZMQ_RCVHWM,
               subscription == &subscriber->blocks ? BLOCK_BACKLOG : BACKLOG);
    socket_set(subscription->socket, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    /* A computer that loses power closes no connection. */
    socket_set(subscription->socket, ZMQ_TCP_KEEPALIVE, 1);
    socket_set(subscription->socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_SECONDS);
    socket_set(subscription->socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_SECONDS);
    set_topics(subscription, ZMQ_SUBSCRIBE, subscription->topics);
    if (subscription == &subscriber->telemetry)
        monitor_connection(subscriber);
    const struct control_address *keys = &subscriber->settings.control;
    if (encrypted && !keys_secure_client(subscription->socket, keys->key, keys->server_key, error))
        return false;
    return zmq_connect(subscription->socket, endpoint) == 0 ||
           error_input(error, "\"%s\" is not an endpoint; write tcp://HOST:PORT or ipc:///PATH",
                       endpoint);
}

/* What the user gave wins over what was found. */
static bool connect_all(struct subscriber *subscriber, const char *telemetry, const char *stream,
                        bool encrypted, struct error *error)
{
    const struct subscriber_settings *settings = &subscriber->settings;
    telemetry = settings->telemetry ?: telemetry;
    stream = settings->with_stream ? settings->stream ?: stream : NULL;
    if (telemetry && g_strcmp0(telemetry, subscriber->telemetry.endpoint) != 0)
        error_runtime(&subscriber->problem, "no daemon is publishing at %s", telemetry);
    return connect_to(subscriber, &subscriber->telemetry, telemetry, encrypted, error) &&
           connect_to(subscriber, &subscriber->blocks, stream, encrypted, error) &&
           connect_to(subscriber, &subscriber->previews, stream, encrypted, error);
}

#define TCP "tcp://"

/* NULL if the endpoint is not tcp://HOST:PORT. */
static char *host_of(const char *endpoint)
{
    if (strncmp(endpoint, TCP, strlen(TCP)) != 0)
        return NULL;
    const char *host = endpoint + strlen(TCP), *colon = strrchr(host, ':');
    return colon ? g_strndup(host, colon - host) : NULL;
}

static bool is_local(const char *host)
{
    return !host || g_str_has_prefix(host, "127.") ||
           g_strv_contains((const char *[]){"localhost", "lo", "[::1]", NULL}, host);
}

char *publishers_reach(const char *bound, const char *control)
{
    g_autofree char *host = host_of(bound), *daemon_host = host_of(control);
    if (is_local(host) && !is_local(daemon_host))
        return NULL;
    if (!host)
        return strstr(bound, "://") ? g_strdup(bound) : NULL;
    const char *port = strrchr(bound, ':') + 1;
    if (g_ascii_strtoull(port, NULL, 10) == 0) /* left to the system, so nobody knows it */
        return NULL;
    /* Anything but an address of its own is a wildcard or the name of an interface. */
    const bool exact = g_hostname_is_ip_address(host) && !g_str_equal(host, "0.0.0.0");
    return g_strconcat(TCP, exact ? host : daemon_host ?: "127.0.0.1", ":", port, NULL);
}

static bool ask(struct subscriber *subscriber, struct error *error)
{
    const struct subscriber_settings *settings = &subscriber->settings;
    json_auto_t *reply =
        control_request(&settings->control, json_pack("{ss}", "command", "config"), error);
    subscriber->asked_at = now();
    subscriber->answered = reply;
    if (!reply)
        return false;
    const json_t *publish = value_at(reply, "config.publish");
    g_autofree char *control = g_strdup(settings->control.endpoint) ?: endpoint_default_control();
    g_autofree char *telemetry = publishers_reach(text_at(publish, "telemetry") ?: "off", control);
    g_autofree char *stream = publishers_reach(text_at(publish, "stream") ?: "off", control);
    const bool encrypted = is_true_at(publish, "encrypt");
    if (!telemetry && !settings->telemetry)
        return error_runtime(error, "the daemon's publish.telemetry is off, or cannot be reached "
                                    "from here; change it, or give --telemetry");
    if (encrypted && !settings->control.key)
        return error_runtime(error, "the daemon publishes over CURVE; give --key and --server-key");
    return connect_all(subscriber, telemetry, stream, encrypted, error);
}

/* With --telemetry alone, the default control socket may well be another daemon's. */
static bool may_ask(const struct subscriber *subscriber)
{
    return subscriber->settings.control.endpoint || !subscriber->settings.telemetry;
}

static bool find_at_first(struct subscriber *subscriber, struct error *error)
{
    const struct control_address *control = &subscriber->settings.control;
    if (may_ask(subscriber) && ask(subscriber, &subscriber->problem))
        return true;
    if (subscriber->problem.kind == ERROR_INPUT) {
        *error = subscriber->problem;
        return false;
    }
    if (subscriber->answered)
        return true;
    /* A daemon that was named is waited for: the one on the default ports would be another. */
    const bool guess = may_ask(subscriber) && !control->endpoint;
    return connect_all(subscriber, guess ? DEFAULT_TELEMETRY : NULL, guess ? DEFAULT_STREAM : NULL,
                       control->key, error);
}

static bool check_keys(struct subscriber *subscriber, struct error *error)
{
    const struct control_address *keys = &subscriber->settings.control;
    void *probe = socket_new(subscriber->context, ZMQ_SUB, 0);
    const bool ok = keys_secure_client(probe, keys->key, keys->server_key, error);
    zmq_close(probe);
    return ok;
}

struct subscriber *subscriber_open(const struct subscriber_settings *settings, struct error *error)
{
    struct subscriber *subscriber = g_new(struct subscriber, 1);
    *subscriber = (struct subscriber){*settings, zmq_ctx_new(), .heard_at = NAN};
    for (size_t i = 0; i < LENGTH_OF(subscriber->parts); i++)
        zmq_msg_init(&subscriber->parts[i]);
    subscriber->telemetry.topics = g_strdupv((char **)settings->topics);
    if (!check_keys(subscriber, error) || !find_at_first(subscriber, error))
        g_clear_pointer(&subscriber, subscriber_close);
    return subscriber;
}

void subscriber_close(struct subscriber *subscriber)
{
    for (size_t i = 0; i < LENGTH_OF(subscriber->parts); i++)
        zmq_msg_close(&subscriber->parts[i]);
    struct subscription *subscriptions[] = {&subscriber->telemetry, &subscriber->blocks,
                                            &subscriber->previews};
    for (size_t i = 0; i < LENGTH_OF(subscriptions); i++) {
        disconnect(subscriber, subscriptions[i]);
        g_strfreev(subscriptions[i]->topics);
    }
    context_close(subscriber->context);
    json_decref(subscriber->body);
    g_free(subscriber);
}

static void follow(struct subscription *subscription, bool previews, const char *const *topics)
{
    g_autoptr(GStrvBuilder) own = g_strv_builder_new();
    for (; *topics; topics++)
        if (g_str_has_prefix(*topics, "preview/") == previews)
            g_strv_builder_add(own, *topics);
    g_auto(GStrv) old = subscription->topics;
    subscription->topics = g_strv_builder_end(own);
    /* Subscriptions are counted, so a topic that is in both lists never lapses. */
    set_topics(subscription, ZMQ_SUBSCRIBE, subscription->topics);
    set_topics(subscription, ZMQ_UNSUBSCRIBE, old);
}

void subscriber_follow(struct subscriber *subscriber, const char *const *topics)
{
    follow(&subscriber->blocks, false, topics);
    follow(&subscriber->previews, true, topics);
}

static void follow_connection(struct subscriber *subscriber)
{
    uint16_t event = 0;
    while (zmq_recv(subscriber->monitor, &event, sizeof event, ZMQ_DONTWAIT) > 0) {
        zmq_recv(subscriber->monitor, NULL, 0, 0); /* the address */
        subscriber->refusals = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED ? 0
                               : event == ZMQ_EVENT_DISCONNECTED
                                   ? subscriber->refusals + !subscriber->connected
                                   : REFUSALS;
        if (subscriber->refusals >= REFUSALS)
            error_runtime(&subscriber->problem,
                          "%s refused the connection; check --key and --server-key",
                          subscriber->telemetry.endpoint);
        else if (subscriber->connected)
            error_runtime(&subscriber->problem, "the daemon at %s has gone",
                          subscriber->telemetry.endpoint);
        subscriber->connected = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        subscriber->connected_at = now();
        subscriber->greeted = false;
    }
}

/* Gives the number of parts, and takes the topic from the first. */
static size_t receive(struct subscriber *subscriber, const struct subscription *subscription)
{
    size_t count = 0;
    for (bool more = subscription->socket; more;) {
        zmq_msg_t *part = &subscriber->parts[MIN(count, MAX_PARTS)];
        if (zmq_msg_recv(part, subscription->socket, ZMQ_DONTWAIT) >= 0) {
            more = zmq_msg_more(part);
            count++;
        } else if (errno != EINTR) {
            return 0;
        }
    }
    snprintf(subscriber->topic, sizeof subscriber->topic, "%.*s",
             (int)zmq_msg_size(subscriber->parts), (const char *)zmq_msg_data(subscriber->parts));
    return count;
}

static void note_metrics(struct subscriber *subscriber)
{
    subscriber->interval = number_at(subscriber->body, "interval");
    subscriber->heard_at = now();
    subscriber->greeted = subscriber->connected;
}

static bool next_telemetry(struct subscriber *subscriber, struct message *message)
{
    if (receive(subscriber, &subscriber->telemetry) != 2)
        return false;
    zmq_msg_t *text = &subscriber->parts[1];
    subscriber->body = json_loadb(zmq_msg_data(text), zmq_msg_size(text), 0, NULL);
    if (!json_is_object(subscriber->body))
        return false;
    if (g_str_equal(subscriber->topic, "metrics"))
        note_metrics(subscriber);
    *message = (struct message){subscriber->topic, subscriber->body};
    return true;
}

static bool next_block(struct subscriber *subscriber, const struct subscription *subscription,
                       struct message *message)
{
    zmq_msg_t *header = &subscriber->parts[1], *rows = &subscriber->parts[2];
    if (receive(subscriber, subscription) != 3 || zmq_msg_size(header) != sizeof message->header)
        return false;
    *message =
        (struct message){subscriber->topic, .rows = zmq_msg_data(rows), .size = zmq_msg_size(rows)};
    memcpy(&message->header, zmq_msg_data(header), sizeof message->header);
    subscriber->block_at = now();
    return message->header.version == PROTOCOL_VERSION;
}

/* The last blocks of a run may come just after its telemetry has closed. */
static bool stream_is_due(const struct subscriber *subscriber)
{
    return subscriber->greeted ||
           (!subscriber->connected &&
            now() - fmax(subscriber->heard_at, subscriber->block_at) < WAIT_MS * 1e-3);
}

/* Also once after connecting, since a new daemon may have moved only its stream. */
static void ask_again(struct subscriber *subscriber)
{
    if (!may_ask(subscriber) || now() - subscriber->asked_at < ASK_EVERY ||
        (subscriber->connected && subscriber->asked_at > subscriber->connected_at))
        return;
    struct error problem;
    /* That the telemetry is silent, or has gone, says more than that nobody answers. */
    if (!ask(subscriber, &problem) && (subscriber->answered || !subscriber->telemetry.socket))
        subscriber->problem = problem;
}

bool subscriber_next(struct subscriber *subscriber, struct message *message)
{
    g_clear_pointer(&subscriber->body, json_decref);
    ask_again(subscriber);
    zmq_pollitem_t items[] = {
        {subscriber->monitor, -1, ZMQ_POLLIN, 0},
        {subscriber->telemetry.socket, -1, ZMQ_POLLIN, 0},
        {subscriber->previews.socket, -1, ZMQ_POLLIN, 0},
        {subscriber->blocks.socket, -1, ZMQ_POLLIN, 0},
    };
    zmq_poll(items, stream_is_due(subscriber) ? LENGTH_OF(items) : 2, WAIT_MS);
    if (items[0].revents || items[1].revents)
        follow_connection(subscriber);
    if (items[1].revents)
        return next_telemetry(subscriber, message);
    const struct subscription *subscription =
        items[2].revents ? &subscriber->previews : &subscriber->blocks;
    return (items[2].revents || items[3].revents) && stream_is_due(subscriber) &&
           next_block(subscriber, subscription, message);
}

struct subscriber_status subscriber_status(const struct subscriber *subscriber)
{
    const double silence = now() - subscriber->heard_at;
    const bool overdue = silence > fmax(STALE_AFTER, STALE_AFTER_INTERVALS * subscriber->interval);
    return (struct subscriber_status){
        .state = !subscriber->greeted ? LINK_WAITING
                 : overdue            ? LINK_STALE
                                      : LINK_LIVE,
        .problem = subscriber->connected ? NULL : subscriber->problem.text,
        .silence = silence,
        .has_stream = subscriber->blocks.socket,
    };
}
