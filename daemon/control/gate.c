/* The ZeroMQ Authentication Protocol, rfc.zeromq.org/spec/27. */
#include "daemon/control/gate.h"

#include <glib.h>
#include <zmq.h>

#include "drivers/os/process.h"
#include "proto/endpoint.h"
#include "proto/keys.h"

enum {
    PART_REQUEST_ID = 1,
    PART_KEY = 6,
    PARTS = 7
};
#define KEY_BYTES 32

struct gate {
    void *socket;
    char **allowed;
    pthread_t thread;
};

struct part {
    char bytes[256];
    int size;
};

static bool is_allowed(const struct gate *gate, const struct part *parts)
{
    char key[KEY_TEXT_SIZE];
    return parts[PART_KEY].size == KEY_BYTES &&
           zmq_z85_encode(key, (const uint8_t *)parts[PART_KEY].bytes, KEY_BYTES) &&
           g_strv_contains((const char *const *)gate->allowed, key);
}

static bool serve(const struct gate *gate)
{
    struct part parts[PARTS + 1] = {0}; /* the last takes any surplus */
    int more = true;
    for (size_t i = 0, size = sizeof more; more; i = MIN(i + 1, PARTS)) {
        parts[i].size = zmq_recv(gate->socket, parts[i].bytes, sizeof parts[i].bytes - 1, 0);
        if (parts[i].size < 0)
            return false;
        zmq_getsockopt(gate->socket, ZMQ_RCVMORE, &more, &size);
    }
    const char *const reply[] = {
        "1.0", parts[PART_REQUEST_ID].bytes, is_allowed(gate, parts) ? "200" : "400", "", "", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(reply); i++)
        zmq_send(gate->socket, reply[i], strlen(reply[i]),
                 i + 1 < G_N_ELEMENTS(reply) ? ZMQ_SNDMORE : 0);
    return true;
}

static void *keep(void *argument)
{
    struct gate *gate = argument;
    while (serve(gate) || errno == EINTR)
        continue;
    zmq_close(gate->socket);
    return NULL;
}

struct gate *gate_open(void *context, const char *allowed_keys_path, struct error *error)
{
    char **allowed = keys_read(allowed_keys_path, error);
    if (!allowed) {
        error_prefix(error, "control.allowed_keys: ");
        return NULL;
    }
    struct gate *gate = g_new0(struct gate, 1);
    gate->allowed = allowed;
    gate->socket = socket_new(context, ZMQ_REP, -1);
    zmq_bind(gate->socket, "inproc://zeromq.zap.01");
    gate->thread = thread_start("gate", keep, gate);
    return gate;
}

void gate_join(struct gate *gate)
{
    if (!gate)
        return;
    pthread_join(gate->thread, NULL);
    g_strfreev(gate->allowed);
    g_free(gate);
}
