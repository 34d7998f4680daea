#include "daemon/control/request.h"

#include <glib.h>
#include <zmq.h>

#include "core/block.h"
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
