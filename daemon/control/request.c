#include "daemon/control/request.h"

#include <glib.h>
#include <zmq.h>

#include "core/block.h"
#include "drivers/os/process.h"
#include "proto/endpoint.h"
#include "proto/json.h"

#define MAX_NAME_BYTES 100
#define MAX_VALUES 1000

const char *const verb_names[VERB_COUNT] = {"status", "config", "reload", "set",  "train",
                                            "freeze", "reset",  "save",   "load", "record"};

/* What each verb takes beside "command". */
static const char *const fields[VERB_COUNT][4] = {
    [VERB_SET] = {"values"},           [VERB_TRAIN] = {"readout", "frames"},
    [VERB_FREEZE] = {"readout"},       [VERB_RESET] = {"readout"},
    [VERB_SAVE] = {"readout", "name"}, [VERB_LOAD] = {"readout", "name", "force"},
    [VERB_RECORD] = {"stop"},
};

static bool read_verb(struct request *request, struct error *error)
{
    const char *command = text_at(request->json, "command");
    if (!command)
        return error_input(error, "a request is one JSON object, as in {\"command\": \"status\"}");
    while (request->verb < VERB_COUNT && !g_str_equal(command, verb_names[request->verb]))
        request->verb++;
    if (request->verb == VERB_COUNT)
        return error_input(error, "\"%.60s\" is not a command", command);
    const char *key;
    json_t *value;
    json_object_foreach (request->json, key, value) {
        if (!g_str_equal(key, "command") && !g_strv_contains(fields[request->verb], key))
            return error_input(error, "%s takes no \"%.60s\"", command, key);
    }
    return true;
}

static bool read_values(struct request *request, const json_t *values, struct error *error)
{
    const size_t count = json_array_size(values);
    bool good = count >= 1 && count <= MAX_VALUES;
    request->values = g_new0(const char *, count + 1);
    for (size_t i = 0; good && i < count; i++) {
        request->values[i] = json_string_value(json_array_get(values, i));
        good = request->values[i];
    }
    return good ||
           error_input(error, "values: expected a list of 1 to %d \"KEY=VALUE\"", MAX_VALUES);
}

/* With no slash and no leading dot, a name cannot lead out of the state directory. */
static bool check_name(const char *name, struct error *error)
{
    bool good = *name && *name != '.' && strlen(name) <= MAX_NAME_BYTES;
    for (const char *c = name; good && *c; c++)
        good = *c != '/' && !g_ascii_iscntrl(*c);
    return good || error_input(error,
                               "\"%.120s\" is not a plain name; weights stay inside "
                               "control.state_directory",
                               name);
}

bool request_parse(const char *bytes, size_t size, struct request *request, struct error *error)
{
    *request = (struct request){.name = "saved"};
    request->json = json_loadb(bytes, size, JSON_REJECT_DUPLICATES, NULL);
    if (!read_verb(request, error))
        return false;
    json_int_t frames = 1;
    int force = false, stop = false;
    json_error_t failure;
    if (json_unpack_ex(request->json, &failure, 0, "{s?s s?s s?I s?b s?b}", "readout",
                       &request->readout, "name", &request->name, "frames", &frames, "force",
                       &force, "stop", &stop) != 0)
        return error_input(error, "%s: %s", verb_names[request->verb], failure.text);
    if (frames < 1 || frames > (json_int_t)MAX_RUN_FRAMES)
        return error_input(error, "frames: must be from 1 to 1e18");
    request->frames = json_object_get(request->json, "frames") ? (uint64_t)frames : COUNT_UNSET;
    request->force = force;
    request->stop = stop;
    return check_name(request->name, error) &&
           (request->verb != VERB_SET ||
            read_values(request, json_object_get(request->json, "values"), error));
}

void request_clear(struct request *request)
{
    g_free(request->values);
    json_decref(request->json);
}

json_t *request_refusal(const struct error *error)
{
    return json_pack("{sb so si}", "ok", false, "error", json_text(error->text), "status",
                     error->kind);
}

void request_serve(void *socket, json_t *(*answer)(void *context, const char *bytes, size_t size),
                   void *context)
{
    zmq_msg_t request;
    zmq_msg_init(&request);
    if (zmq_msg_recv(&request, socket, ZMQ_DONTWAIT) >= 0) {
        size_t size = zmq_msg_size(&request);
        for (; zmq_msg_more(&request); size = 0) /* a request has one part */
            zmq_msg_recv(&request, socket, 0);
        json_auto_t *reply = answer(context, zmq_msg_data(&request), size);
        char *text = json_dumps(reply, JSON_COMPACT);
        zmq_send(socket, text, strlen(text), 0);
        free(text);
    }
    zmq_msg_close(&request);
}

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
