#include "daemon/publish/publisher.h"

#include <zmq.h>

#include "proto/endpoint.h"

#define MAX_SUBSCRIPTION_BYTES 1024
#define MAX_SUBSCRIPTIONS 4096
#define CHANGES_A_CALL 256
/* Long enough for the last messages to leave, short enough that a stalled reader is not noticed. */
#define LINGER_MS 200

struct publisher *publisher_open(void *context, const struct config *config, const char *endpoint,
                                 int backlog, struct error *error)
{
    struct publisher *publisher = g_new0(struct publisher, 1);
    publisher->prefixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!endpoint)
        return publisher;
    void *socket = publisher->socket = socket_new(context, ZMQ_XPUB, MAX_SUBSCRIPTION_BYTES);
    socket_set(socket, ZMQ_XPUB_VERBOSE, 1);
    socket_set(socket, ZMQ_SNDHWM, backlog);
    socket_set(socket, ZMQ_LINGER, LINGER_MS);
    if ((config->publish.encrypt && !keys_secure_server(socket, config->control.key, error)) ||
        !endpoint_bind(socket, endpoint, false, error))
        g_clear_pointer(&publisher, publisher_close);
    return publisher;
}

void publisher_close(struct publisher *publisher)
{
    if (!publisher)
        return;
    endpoint_close(publisher->socket);
    g_hash_table_unref(publisher->prefixes);
    g_free(publisher);
}

bool publisher_update(struct publisher *publisher)
{
    bool joined = false;
    char change[MAX_SUBSCRIPTION_BYTES + 2];
    for (int i = 0; publisher->socket && i < CHANGES_A_CALL; i++) {
        const int size = zmq_recv(publisher->socket, change, sizeof change - 1, ZMQ_DONTWAIT);
        if (size < 0)
            break;
        change[MIN((size_t)size, sizeof change - 1)] = '\0';
        if (size == 0 || strlen(change + 1) != (size_t)size - 1) /* it can match no topic */
            continue;
        if (change[0] == 0) {
            g_hash_table_remove(publisher->prefixes, change + 1);
        } else if (change[0] == 1) {
            joined = true;
            if (g_hash_table_size(publisher->prefixes) < MAX_SUBSCRIPTIONS)
                g_hash_table_add(publisher->prefixes, g_strdup(change + 1));
            else
                publisher->overwhelmed = true;
        }
    }
    return joined;
}

static gboolean matches(void *prefix, void *unused, void *topic)
{
    (void)unused;
    return g_str_has_prefix(topic, prefix);
}

bool publisher_wants(const struct publisher *publisher, const char *topic)
{
    return publisher->overwhelmed || g_hash_table_find(publisher->prefixes, matches, (void *)topic);
}

/* libzmq drops in silence. But a body that no subscriber takes is released within the call that
 * sends it, on the same thread, and that gives the drop away. */
static _Thread_local uintptr_t last_released;

static void release(void *body, void *unused)
{
    (void)unused;
    last_released = (uintptr_t)body;
    g_free(body);
}

bool publisher_send(struct publisher *publisher, const char *topic, const void *header,
                    size_t header_size, const void *body, size_t body_size)
{
    void *copy = g_memdup2(body, body_size);
    const uintptr_t address = (uintptr_t)copy;
    zmq_msg_t message;
    zmq_msg_init_data(&message, copy, body_size, release, NULL);
    last_released = 0;
    /* A signal can interrupt any part, and half a message would garble the next. */
    while (topic && zmq_send(publisher->socket, topic, strlen(topic), ZMQ_SNDMORE) < 0 &&
           errno == EINTR)
        continue;
    while (header && zmq_send(publisher->socket, header, header_size, ZMQ_SNDMORE) < 0 &&
           errno == EINTR)
        continue;
    while (zmq_msg_send(&message, publisher->socket, 0) < 0 && errno == EINTR)
        continue;
    zmq_msg_close(&message);
    return last_released != address;
}
