/* Puts the parts together, runs them, and takes them apart again. */
#include "daemon/daemon.h"

#include <systemd/sd-daemon.h>
#include <zmq.h>

#include "daemon/control/gate.h"
#include "daemon/control/replay.h"
#include "daemon/opening.h"
#include "drivers/os/signals.h"
#include "proto/endpoint.h"
#include "proto/json.h"

struct daemon {
    void *context;
    struct gate *gate;
    struct config *config;
    struct steering steering;
    json_t *empty_summary; /* if it was stopped while the source was opening */
};

/* The sockets come before anything is written, so that a second daemon leaves no trace. */
static bool set_up(struct daemon *daemon, struct error *error)
{
    struct steering *steering = &daemon->steering;
    const struct config *config = daemon->config;
    if (config->control.key &&
        !(daemon->gate = gate_open(daemon->context, config->control.allowed_keys, error)))
        return false;
    if (!steering_bind(steering, daemon->context, config, error) ||
        !(steering->monitor = monitor_open(daemon->context, steering->pipeline, config, error)) ||
        !checkpoints_claim(steering, config, error))
        return false;
    steering->experiment = opening_run(steering, config, &daemon->empty_summary, error);
    if (!steering->experiment)
        return daemon->empty_summary;
    if (!monitor_attach(steering->monitor, daemon->context, steering->experiment, error) ||
        !replay_start(steering, error) || !checkpoints_resume(steering, error))
        return false;
    experiment_tune(steering->experiment);
    if (!config->record.path || !config->record.start)
        return true;
    json_auto_t *recording = steering_record(steering, true, error);
    return recording;
}

static bool finish_recording(struct steering *steering, json_t *summary, struct error *error)
{
    if (!steering->recorder)
        return true;
    json_t *status = steering_record(steering, false, error);
    json_object_del(status, "frame");
    json_object_set_new(summary, "recording", status);
    const char *failure = text_at(status, "error");
    const bool lost = count_at(status, "lost_frames") > 0;
    return !steering->experiment->traits.repeatable || !(failure || lost) ||
           error_runtime(error, "cannot write to %s: %s", text_at(status, "path"),
                         failure ?: "the disk was full");
}

static bool run(struct steering *steering, json_t **summary, struct error *error)
{
    struct pipeline *pipeline = steering->pipeline;
    pipeline_start(pipeline, steering->experiment, steering->tape);
    steering_start(steering);
    sd_notify(0, "READY=1");
    *summary = monitor_run(steering->monitor);
    sd_notify(0, "STOPPING=1");
    steering_join(steering);
    experiment_close_source(steering->experiment); /* hardware is made safe before slow saving */

    const bool saved = checkpoints_write(steering, error);
    steering_announce(steering, pipeline->failed ? EVENT_ERROR : EVENT_INFO, "finished",
                      pipeline->progress.frames,
                      json_pack("{so}", "summary", json_deep_copy(*summary)), "%s",
                      pipeline->failed     ? "failed"
                      : pipeline->stopping ? "stopped"
                                           : "finished");
    announcer_flush(monitor_announcer(steering->monitor));
    const bool recorded = finish_recording(steering, *summary, error);
    if (pipeline->failed)
        *error = pipeline->error;
    return saved && recorded && !pipeline->failed;
}

static void tear_down(struct daemon *daemon)
{
    struct steering *steering = &daemon->steering;
    signals_disconnect();
    endpoint_close(steering->socket);
    monitor_close(steering->monitor);
    experiment_free(steering->experiment);
    checkpoints_release(steering);
    if (!daemon->empty_summary)
        pipeline_free(steering->pipeline);
    context_close(daemon->context);
    gate_join(daemon->gate);
    config_unref(daemon->config);
}

bool daemon_run(const char *config_path, const char *const *overrides, json_t **summary,
                struct error *error)
{
    signals_install();
    struct daemon daemon = {.config = config_load(config_path, overrides, error)};
    if (!daemon.config)
        return false;
    daemon.context = zmq_ctx_new();
    daemon.steering = (struct steering){config_path, overrides, pipeline_new()};
    signals_connect(&daemon.steering.pipeline->monitor_wakeup,
                    &daemon.steering.pipeline->steering_wakeup);
    bool ok = replay_open(&daemon.steering, &daemon.config, error);
    if (ok && !(ok = set_up(&daemon, error)))
        config_locate(daemon.config, error);
    *summary = daemon.empty_summary;
    if (ok && !daemon.empty_summary)
        ok = run(&daemon.steering, summary, error);
    ok = replay_close(daemon.steering.replay, error) && ok;
    tear_down(&daemon);
    return ok;
}
