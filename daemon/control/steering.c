#include "daemon/control/steering.h"

#include <zmq.h>

#include "daemon/control/replay.h"
#include "daemon/control/request.h"
#include "drivers/os/process.h"
#include "drivers/os/signals.h"
#include "proto/control_client.h"
#include "proto/endpoint.h"
#include "proto/keys.h"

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

bool steering_order(struct steering *steering, struct order *order, struct error *error)
{
    if (steering->running)
        return pipeline_order(steering->pipeline, order, error);
    order->frame = steering->pipeline->progress.frames;
    order_apply(order, steering->experiment);
    return true;
}

static bool has_news(const struct steering *steering)
{
    return steering->pipeline->finished || signals_reload_wanted() || replay_is_due(steering);
}

/* Whether there is a request. */
static bool wait_for_news(struct steering *steering)
{
    struct wakeup *wakeup = &steering->pipeline->steering_wakeup;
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
    while (!steering->pipeline->finished) {
        if (wait_for_news(steering))
            request_serve(steering->socket, steering_answer, steering);
        struct error error; /* it has been announced */
        if (signals_take_reload())
            json_decref(steering_reload(steering, &error));
        if (replay_is_due(steering))
            replay_advance(steering);
        const double every = steering->experiment->config->control.checkpoint_every;
        if ((double)(monotonic_ns() - checkpointed) > every * SECOND) {
            checkpoints_write(steering, &error);
            checkpointed = monotonic_ns();
        }
    }
    return NULL;
}

void steering_start(struct steering *steering)
{
    steering->running = true;
    steering->thread = thread_start("steering", steer, steering);
}

void steering_join(struct steering *steering)
{
    pthread_join(steering->thread, NULL);
    steering->running = false;
}
