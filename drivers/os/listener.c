#include "drivers/os/listener.h"

#include <zmq.h>

#include "drivers/os/process.h"
#include "proto/endpoint.h"

/* The ZeroMQ Authentication Protocol, rfc.zeromq.org/spec/27. */

enum {
    PART_REQUEST_ID = 1,
    PART_KEY = 6,
    PARTS = 7
};
#define KEY_BYTES 32

struct authenticator {
    void *socket;
    char **allowed;
    pthread_t thread;
};

struct zap_part {
    char bytes[256];
    int size;
};

static bool is_allowed(const struct authenticator *authenticator, const struct zap_part *parts)
{
    char key[KEY_TEXT_SIZE];
    return parts[PART_KEY].size == KEY_BYTES &&
           zmq_z85_encode(key, (const uint8_t *)parts[PART_KEY].bytes, KEY_BYTES) &&
           g_strv_contains((const char *const *)authenticator->allowed, key);
}

static bool judge_client(const struct authenticator *authenticator)
{
    struct zap_part parts[PARTS + 1] = {0}; /* the last takes any surplus */
    int more = true;
    for (size_t i = 0, size = sizeof more; more; i = MIN(i + 1, PARTS)) {
        parts[i].size =
            zmq_recv(authenticator->socket, parts[i].bytes, sizeof parts[i].bytes - 1, 0);
        if (parts[i].size < 0)
            return false;
        zmq_getsockopt(authenticator->socket, ZMQ_RCVMORE, &more, &size);
    }
    const char *const reply[] = {"1.0",
                                 parts[PART_REQUEST_ID].bytes,
                                 is_allowed(authenticator, parts) ? "200" : "400",
                                 "",
                                 "",
                                 ""};
    for (size_t i = 0; i < G_N_ELEMENTS(reply); i++)
        zmq_send(authenticator->socket, reply[i], strlen(reply[i]),
                 i + 1 < G_N_ELEMENTS(reply) ? ZMQ_SNDMORE : 0);
    return true;
}

static void *authenticate(void *argument)
{
    struct authenticator *authenticator = argument;
    while (judge_client(authenticator) || errno == EINTR)
        continue;
    zmq_close(authenticator->socket);
    return NULL;
}

struct authenticator *authenticator_open(void *context, const char *allowed_keys_path,
                                         struct error *error)
{
    char **allowed = keys_read(allowed_keys_path, error);
    if (!allowed) {
        error_prefix(error, "control.allowed_keys: ");
        return NULL;
    }
    struct authenticator *authenticator = g_new0(struct authenticator, 1);
    authenticator->allowed = allowed;
    authenticator->socket = socket_new(context, ZMQ_REP, -1);
    zmq_bind(authenticator->socket, "inproc://zeromq.zap.01");
    authenticator->thread = thread_start("authenticator", authenticate, authenticator);
    return authenticator;
}

void authenticator_join(struct authenticator *authenticator)
{
    if (!authenticator)
        return;
    pthread_join(authenticator->thread, NULL);
    g_strfreev(authenticator->allowed);
    g_free(authenticator);
}

struct listener listener_new(int type, long max_bytes)
{
    void *context = zmq_ctx_new();
    return (struct listener){context, socket_new(context, type, max_bytes)};
}

bool listener_bind(struct listener *listener, const char *endpoint,
                   const struct control_config *curve, struct error *error)
{
    if (curve) {
        listener->authenticator = authenticator_open(listener->context, curve->allowed_keys, error);
        if (!listener->authenticator || !keys_secure_server(listener->socket, curve->key, error))
            return false;
    }
    return endpoint_bind(listener->socket, endpoint, true, error);
}

void listener_close(struct listener *listener)
{
    endpoint_close(listener->socket);
    context_close(listener->context);
    authenticator_join(listener->authenticator);
}
