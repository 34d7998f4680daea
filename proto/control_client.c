#include "proto/control_client.h"

#include <errno.h>
#include <glib.h>
#include <zmq.h>

#include "core/basics.h"
#include "proto/endpoint.h"
#include "proto/json.h"

#define MAX_REPLY_BYTES (64 << 20)
/* libzmq answers heartbeats by itself, so they tell a busy daemon from a dead or frozen one. */
#define CONNECT_MS 2000
#define HEARTBEAT_MS 500
#define SILENCE_MS 3000
#define REPLY_MS 60000

struct call {
    const char *endpoint;
    void *socket, *monitor;
    bool connected;
};

/* False when the event ends the call. */
static bool follow_connection(struct call *call, struct error *error)
{
    uint16_t event = 0;
    zmq_recv(call->monitor, &event, sizeof event, 0);
    zmq_recv(call->monitor, NULL, 0, 0); /* the address */
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
        return call->connected = true;
    if (call->connected)
        return error_runtime(error, "the daemon at %s went away before it answered",
                             call->endpoint);
    if (event == ZMQ_EVENT_CLOSED)
        return error_runtime(error,
                             "no daemon that you may use is at %s; start reservoird, or "
                             "name its socket with --control",
                             call->endpoint);
    return error_runtime(error,
                         "the daemon at %s refused the connection; check --key, "
                         "--server-key and its control.allowed_keys",
                         call->endpoint);
}

static bool await_reply(struct call *call, struct error *error)
{
    for (;;) {
        zmq_pollitem_t items[] = {{call->socket, 0, ZMQ_POLLIN, 0},
                                  {call->monitor, 0, ZMQ_POLLIN, 0}};
        const int ready =
            zmq_poll(items, LENGTH_OF(items), call->connected ? REPLY_MS : CONNECT_MS);
        if (ready < 0 && errno == EINTR)
            continue;
        if (items[0].revents)
            return true;
        if (ready <= 0)
            return error_runtime(error, "the daemon at %s does not answer", call->endpoint);
        if (!follow_connection(call, error))
            return zmq_poll(items, 1, 0) > 0; /* the answer may have come just before the end */
    }
}

static json_t *receive_reply(struct call *call, struct error *error)
{
    zmq_msg_t message;
    zmq_msg_init(&message);
    zmq_msg_recv(&message, call->socket, 0);
    json_auto_t *reply = json_loadb(zmq_msg_data(&message), zmq_msg_size(&message), 0, NULL);
    zmq_msg_close(&message);
    if (is_true_at(reply, "ok"))
        return json_incref(reply);
    const char *text = text_at(reply, "error");
    const bool bad_input = count_at(reply, "status") == ERROR_INPUT;
    error_set(error, bad_input ? ERROR_INPUT : ERROR_RUNTIME, "%s",
              text ?: "the reply is not from a reservoird");
    return NULL;
}

static bool send_request(struct call *call, const json_t *request, struct error *error)
{
    if (zmq_connect(call->socket, call->endpoint) != 0)
        return error_input(error, "\"%s\" is not an endpoint; write ipc:///PATH or tcp://HOST:PORT",
                           call->endpoint);
    char *text = json_dumps(request, JSON_COMPACT);
    if (!text)
        return error_input(error, "the request is not UTF-8 text");
    const bool fits = strlen(text) <= MAX_REQUEST_BYTES;
    if (fits)
        zmq_send(call->socket, text, strlen(text), ZMQ_DONTWAIT);
    free(text);
    return fits || error_input(error, "the request is larger than %d bytes", MAX_REQUEST_BYTES);
}

json_t *control_request(const struct control_address *address, json_t *request, struct error *error)
{
    g_autofree char *fallback = endpoint_default_control();
    void *context = zmq_ctx_new();
    struct call call = {
        .endpoint = address->endpoint ?: fallback,
        .socket = socket_new(context, ZMQ_REQ, MAX_REPLY_BYTES),
        .monitor = socket_new(context, ZMQ_PAIR, -1),
    };
    socket_set(call.socket, ZMQ_HEARTBEAT_IVL, HEARTBEAT_MS);
    socket_set(call.socket, ZMQ_HEARTBEAT_TIMEOUT, SILENCE_MS);
    zmq_socket_monitor(call.socket, "inproc://monitor",
                       ZMQ_EVENT_CLOSED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
    zmq_connect(call.monitor, "inproc://monitor");

    json_t *reply = NULL;
    /* A local socket has no CURVE, though the keys may be needed for the daemon's publishers. */
    const bool local = g_str_has_prefix(call.endpoint, "ipc://");
    if ((local || keys_secure_client(call.socket, address->key, address->server_key, error)) &&
        send_request(&call, request, error) && await_reply(&call, error))
        reply = receive_reply(&call, error);
    json_decref(request);
    zmq_socket_monitor(call.socket, NULL, 0);
    zmq_close(call.socket);
    zmq_close(call.monitor);
    context_close(context);
    return reply;
}
