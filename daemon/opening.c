#include "daemon/opening.h"

#include "daemon/control/request.h"
#include "daemon/log.h"
#include "drivers/os/process.h"
#include "drivers/os/signals.h"

/* For this long a request simply waits for the run to begin. */
#define PATIENCE (2 * SECOND)

struct opening {
    struct pipeline *pipeline;
    struct config *config;
    struct experiment *experiment;
    struct error error;
    _Atomic bool done;
};

static void *open_experiment(void *argument)
{
    struct opening *opening = argument;
    opening->experiment =
        experiment_new(opening->config, &opening->pipeline->host, &opening->error);
    opening->done = true;
    wakeup_signal(&opening->pipeline->monitor_wakeup);
    return NULL;
}

static json_t *answer(void *config, const char *bytes, size_t size)
{
    struct request request;
    struct error error;
    json_t *reply = NULL;
    if (!request_parse(bytes, size, &request, &error)) {
        reply = request_refusal(&error);
    } else if (request.verb == VERB_STATUS) {
        reply = json_pack("{sb si si}", "ok", true, "generation", 1, "frame", 0);
        json_object_update_new(reply, summary_of_no_frames(config));
    } else {
        error_runtime(&error, "the run has not begun: the source has yet to send its first rows");
        reply = request_refusal(&error);
    }
    request_clear(&request);
    return reply;
}

static void await(struct opening *opening, void *socket)
{
    struct wakeup *wakeup = &opening->pipeline->monitor_wakeup;
    const int64_t start = monotonic_ns();
    for (bool late = false; !opening->done && !signals_stop_wanted();) {
        WAKEUP_SLEEP_UNLESS(wakeup, opening->done || signals_stop_wanted(), IDLE_WAIT);
        if (opening->done || monotonic_ns() - start < PATIENCE)
            continue;
        if (!late)
            log_line(EVENT_INFO, "waiting for the source to send its first rows");
        late = true;
        if (socket)
            request_serve(socket, answer, opening->config);
    }
}

struct experiment *opening_run(struct steering *steering, const struct config *config,
                               json_t **summary, struct error *error)
{
    if (!source_traits(config).piped)
        return experiment_new(config, &steering->pipeline->host, error);
    static struct opening opening; /* it may outlive this call */
    opening.pipeline = steering->pipeline;
    opening.config = config_ref(config);
    const pthread_t thread = thread_start("opening", open_experiment, &opening);
    await(&opening, steering->socket);
    if (!opening.done) {
        pthread_detach(thread);
        *summary = summary_of_no_frames(config);
        return NULL;
    }
    pthread_join(thread, NULL);
    config_unref(opening.config);
    *error = opening.error;
    return opening.experiment;
}
