#include "daemon/control/steering.h"

#include <zmq.h>

#include "daemon/control/reload.h"
#include "daemon/control/request.h"
#include "daemon/control/storage.h"
#include "drivers/os/process.h"
#include "drivers/os/signals.h"
#include "proto/control_client.h"
#include "proto/endpoint.h"
#include "proto/json.h"

#define BACKLOG 16
#define LINGER_MS 200
#define LONGEST_WAIT_MS 100

bool steering_bind(struct steering *steering, void *context, const struct config *config,
                   struct error *error)
{
    const struct control_config *control = &config->control;
    if (!control->endpoint)
        return true;
    g_autofree char *endpoint = g_str_equal(control->endpoint, "default")
                                    ? endpoint_default_control()
                                    : g_strdup(control->endpoint);
    steering->socket = socket_new(context, ZMQ_REP, MAX_REQUEST_BYTES);
    socket_set(steering->socket, ZMQ_RCVHWM, BACKLOG);
    socket_set(steering->socket, ZMQ_SNDHWM, BACKLOG);
    socket_set(steering->socket, ZMQ_LINGER, LINGER_MS);
    const bool curve = !g_str_has_prefix(endpoint, "ipc://");
    if (curve && !control->key)
        return error_input(error, "RESERVOIRD_CONTROL: %s needs control.key", endpoint);
    if ((!curve || keys_secure_server(steering->socket, control->key, error)) &&
        endpoint_bind(steering->socket, endpoint, true, error))
        return true;
    error_prefix(error, "control.endpoint: ");
    return false;
}

/* Takes over `config`, which is NULL if it did not load. */
static json_t *change_or_complain(struct steering *steering, struct config *config,
                                  struct error *error)
{
    json_t *reply = NULL;
    if (config && steering->replay)
        error_input(error, "a replay follows its recording, and takes no other changes");
    else if (config)
        reply = reload_apply(&steering->session, &steering->checkpoints, config, NULL, error);
    config_unref(config);
    if (!reply) {
        json_auto_t *status = monitor_status(steering->session.monitor);
        session_announce(&steering->session, EVENT_ERROR, "reload_failed",
                         count_at(status, "frame"), NULL, "reload refused: %s", error->text);
    }
    return reply;
}

static json_t *steering_reload(struct steering *steering, struct error *error)
{
    struct config *config = NULL;
    /* A pipe would be empty by now, or block. */
    if (g_file_test(steering->config_path, G_FILE_TEST_IS_REGULAR))
        config = config_load(steering->config_path, steering->overrides, error);
    else
        error_input(error, "%s: no such file", steering->config_path);
    return change_or_complain(steering, config, error);
}

/* A request must not steer the daemon to files of its own choosing. */
static bool check_paths(const struct config *old, const struct config *new, struct error *error)
{
    for (const char *const *key = config_keys(new); *key; key++)
        if (config_paths(new, *key).count && config_differs(old, new, *key))
            return error_input(error,
                               "%s: a path cannot be set by a request; edit the "
                               "configuration and reload",
                               *key);
    return true;
}

static json_t *steering_set(struct steering *steering, const char *const *overrides,
                            struct error *error)
{
    const struct config *old = steering->session.experiment->config;
    struct config *config = config_derive(old, overrides, error);
    if (config && !check_paths(old, config, error))
        g_clear_pointer(&config, config_unref);
    return change_or_complain(steering, config, error);
}

static json_t *carry_out(struct steering *steering, const struct request *request,
                         struct error *error)
{
    switch (request->verb) {
    case VERB_STATUS:
        return monitor_status(steering->session.monitor);
    case VERB_CONFIG:
        return json_pack("{sO}", "config", steering->session.experiment->config->resolved);
    case VERB_RELOAD:
        return steering_reload(steering, error);
    case VERB_SET:
        return steering_set(steering, request->values, error);
    case VERB_SAVE:
        return storage_save(&steering->session, request->name, request->readout, error);
    case VERB_LOAD:
        return storage_load(&steering->session, request->name, request->readout, request->force,
                            error);
    case VERB_RECORD:
        return session_record(&steering->session, !request->stop, error);
    default:
        return session_command(&steering->session, verb_names[request->verb], request->readout,
                               request->frames, error);
    }
}

static json_t *steering_answer(void *context, const char *bytes, size_t size)
{
    struct steering *steering = context;
    struct request request;
    struct error error;
    json_t *fields =
        request_parse(bytes, size, &request, &error) ? carry_out(steering, &request, &error) : NULL;
    /* So that a status asked for next already shows the change. */
    if (fields && request.verb != VERB_STATUS && request.verb != VERB_CONFIG)
        monitor_catch_up(steering->session.monitor);
    request_clear(&request);
    if (!fields)
        return request_refusal(&error);
    json_t *reply = json_pack("{sb so}", "ok", true, "generation",
                              json_count(steering->session.experiment->generation));
    json_object_update_new(reply, fields);
    return reply;
}

static bool has_news(const struct steering *steering)
{
    return steering->session.pipeline->finished || signals_reload_wanted() ||
           replay_is_due(steering->replay);
}

/* Whether there is a request. */
static bool wait_for_news(struct steering *steering)
{
    struct wakeup *wakeup = &steering->session.pipeline->steering_wakeup;
    zmq_pollitem_t items[] = {{NULL, wakeup->fd, ZMQ_POLLIN, 0},
                              {steering->socket, -1, ZMQ_POLLIN, 0}};
    wakeup_arm(wakeup);
    zmq_poll(items, LENGTH_OF(items), has_news(steering) ? 0 : LONGEST_WAIT_MS);
    wakeup->armed = false;
    if (items[0].revents)
        wakeup_clear(wakeup);
    return items[1].revents;
}

static void *steer(void *argument)
{
    struct steering *steering = argument;
    int64_t checkpointed = monotonic_ns();
    while (!steering->session.pipeline->finished) {
        if (wait_for_news(steering))
            request_serve(steering->socket, steering_answer, steering);
        struct error error; /* it has been announced */
        if (signals_take_reload())
            json_decref(steering_reload(steering, &error));
        if (replay_is_due(steering->replay))
            replay_advance(steering->replay);
        const double every = steering->session.experiment->config->control.checkpoint_every;
        if ((double)(monotonic_ns() - checkpointed) > every * SECOND) {
            checkpoints_write(&steering->checkpoints, &steering->session, &error);
            checkpointed = monotonic_ns();
        }
    }
    return NULL;
}

void steering_start(struct steering *steering)
{
    steering->session.running = true;
    steering->thread = thread_start("steering", steer, steering);
}

void steering_join(struct steering *steering)
{
    pthread_join(steering->thread, NULL);
    steering->session.running = false;
}
