/* reservoird: puts the parts together, runs them, and takes them apart again. */
#include <stdio.h>
#include <systemd/sd-daemon.h>
#include <zmq.h>

#include "daemon/control/request.h"
#include "daemon/control/steering.h"
#include "daemon/engine/summary.h"
#include "daemon/log.h"
#include "drivers/os/listener.h"
#include "drivers/os/process.h"
#include "drivers/os/signals.h"
#include "proto/endpoint.h"
#include "proto/json.h"

struct daemon {
    void *context;
    struct authenticator *authenticator;
    struct config *config;
    struct steering steering;
    json_t *empty_summary; /* if it was stopped while the source was opening */
};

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

/* Opening a pipe takes its first rows, which may never come; all the while the daemon must answer.
 * A stop sets `summary`, and leaves a thread behind that still needs the pipeline. */
static struct experiment *opening_run(struct steering *steering, const struct config *config,
                                      json_t **summary, struct error *error)
{
    if (!source_traits(config).piped)
        return experiment_new(config, &steering->session.pipeline->host, error);
    static struct opening opening; /* it may outlive this call */
    opening.pipeline = steering->session.pipeline;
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

/* The sockets come before anything is written, so that a second daemon leaves no trace. */
static bool set_up(struct daemon *daemon, struct error *error)
{
    struct steering *steering = &daemon->steering;
    const struct config *config = daemon->config;
    if (config->control.key && !(daemon->authenticator = authenticator_open(
                                     daemon->context, config->control.allowed_keys, error)))
        return false;
    if (!steering_bind(steering, daemon->context, config, error) ||
        !(steering->session.monitor =
              monitor_open(daemon->context, steering->session.pipeline, config, error)) ||
        !checkpoints_claim(&steering->checkpoints, config, error))
        return false;
    steering->session.experiment = opening_run(steering, config, &daemon->empty_summary, error);
    if (!steering->session.experiment)
        return daemon->empty_summary;
    if (!monitor_attach(steering->session.monitor, daemon->context, steering->session.experiment,
                        error) ||
        !replay_start(steering->replay, error) ||
        !checkpoints_resume(&steering->checkpoints, &steering->session, error))
        return false;
    const struct experiment *experiment = steering->session.experiment;
    experiment_tune(experiment);
    for (size_t i = 0; i < config->readouts.count; i++)
        experiment_adopt_cut(experiment, experiment->lanes[i]->first_weights);
    if (!config->record.path || !config->record.start)
        return true;
    json_auto_t *recording = session_record(&steering->session, true, error);
    return recording;
}

static bool finish_recording(struct steering *steering, json_t *summary, struct error *error)
{
    if (!steering->session.recorder)
        return true;
    json_t *status = session_record(&steering->session, false, error);
    json_object_del(status, "frame");
    json_object_set_new(summary, "recording", status);
    const char *failure = text_at(status, "error");
    const bool lost = count_at(status, "lost_frames") > 0;
    return !steering->session.experiment->traits.repeatable || !(failure || lost) ||
           error_runtime(error, "cannot write to %s: %s", text_at(status, "path"),
                         failure ?: "the disk was full");
}

/* A run that is stopped by hand has done all that was asked of it. */
static void conclude(struct pipeline *pipeline, struct experiment *experiment)
{
    if (!pipeline->failed && !pipeline->stopping)
        pipeline->failed = !outcome_check_all(experiment, &pipeline->progress, &pipeline->error);
    if (pipeline->failed)
        source_note_failure(experiment->source, &pipeline->error);
    experiment_close_source(experiment);
}

static void explain(const struct experiment *experiment, json_t *summary)
{
    for (size_t i = 0; i < experiment->config->readouts.count; i++) {
        const struct lane *lane = experiment->lanes[i];
        json_object_set_new(json_object_get(json_object_get(summary, "readouts"), lane->name),
                            "likely_cause", outcome_explain(experiment, lane));
    }
}

static bool run(struct steering *steering, json_t **summary, struct error *error)
{
    struct pipeline *pipeline = steering->session.pipeline;
    struct provenance provenance;
    provenance_begin(&provenance, steering->session.experiment->config);
    pipeline_start(pipeline, steering->session.experiment, steering->session.tracks);
    steering_start(steering);
    sd_notify(0, "READY=1");
    *summary = monitor_run(steering->session.monitor);
    sd_notify(0, "STOPPING=1");
    steering_join(steering);
    if (steering->replay) /* it goes as far as the recorded run did */
        steering->session.experiment->end = pipeline->progress.frames;
    conclude(pipeline, steering->session.experiment); /* hardware is made safe before slow saving */

    const bool saved = checkpoints_write(&steering->checkpoints, &steering->session, error);
    explain(steering->session.experiment, *summary);
    json_object_set_new(*summary, "provenance",
                        provenance_end(&provenance, steering->session.experiment));
    session_announce(&steering->session, pipeline->failed ? EVENT_ERROR : EVENT_INFO, "finished",
                     pipeline->progress.frames,
                     json_pack("{so so}", "summary", json_deep_copy(*summary), "error",
                               pipeline->failed ? json_text(pipeline->error.text) : json_null()),
                     "%s",
                     pipeline->failed     ? "failed"
                     : pipeline->stopping ? "stopped"
                                          : "finished");
    event_log_flush(monitor_event_log(steering->session.monitor));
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
    monitor_close(steering->session.monitor);
    experiment_free(steering->session.experiment);
    checkpoints_release(&steering->checkpoints);
    if (!daemon->empty_summary)
        pipeline_free(steering->session.pipeline);
    context_close(daemon->context);
    authenticator_join(daemon->authenticator);
    config_unref(daemon->config);
}

static bool daemon_run(const char *config_path, const char *const *overrides, json_t **summary,
                       struct error *error)
{
    signals_install();
    struct daemon daemon = {.config = config_load(config_path, overrides, error)};
    if (!daemon.config)
        return false;
    daemon.context = zmq_ctx_new();
    daemon.steering = (struct steering){config_path, overrides, {pipeline_new()}};
    signals_connect(&daemon.steering.session.pipeline->monitor_wakeup,
                    &daemon.steering.session.pipeline->steering_wakeup);
    bool ok = replay_open(&daemon.steering.replay, &daemon.steering.session, &daemon.config, error);
    if (ok && !(ok = set_up(&daemon, error)))
        config_locate(daemon.config, error);
    *summary = daemon.empty_summary;
    if (*summary)
        json_object_set_new(*summary, "provenance", provenance_json(daemon.config));
    if (ok && !daemon.empty_summary)
        ok = run(&daemon.steering, summary, error);
    ok = replay_close(daemon.steering.replay, *summary, error) && ok;
    tear_down(&daemon);
    return ok;
}

static struct {
    char **overrides;
    gboolean check, json, reference, version;
} options;

static const GOptionEntry entries[] = {
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.overrides,
     "Override a dotted key with a YAML value; it outlasts reloads", "KEY=VALUE"},
    {"check", 0, 0, G_OPTION_ARG_NONE, &options.check,
     "Check the configuration and print it with its defaults, without running it", NULL},
    {"json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Print the summary as one JSON object", NULL},
    {"reference", 0, 0, G_OPTION_ARG_NONE, &options.reference,
     "Print every key of a configuration, as Markdown", NULL},
    {"version", 0, 0, G_OPTION_ARG_NONE, &options.version, "Print the version", NULL},
    {0},
};

/* Builds all that can be built without touching an instrument or a socket. */
static bool check(const char *path, struct error *error)
{
    const struct experiment_host host = {.check_only = true};
    struct config *config = config_load(path, (const char *const *)options.overrides, error);
    struct experiment *experiment = config ? experiment_new(config, &host, error) : NULL;
    if (experiment && options.json) {
        process_print_json(config->resolved);
    } else if (experiment) {
        g_autofree char *yaml = config_tree_to_yaml(config->resolved);
        fputs(yaml, stdout);
    }
    const bool ok = experiment;
    experiment_free(experiment);
    config_unref(config);
    return ok;
}

static bool run_and_report(const char *path, struct error *error)
{
    json_auto_t *summary = NULL;
    const bool ok = daemon_run(path, (const char *const *)options.overrides, &summary, error);
    /* Figures from the first part of a bad file could be taken for those of the whole. */
    if (!summary || (!ok && error->kind == ERROR_INPUT))
        return ok;
    if (options.json)
        process_print_json(summary);
    else
        summary_print(summary, stdout);
    return ok;
}

static bool dispatch(char **argv, struct error *error)
{
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_autoptr(GOptionContext) context = g_option_context_new("CONFIG");
    g_option_context_set_summary(context, "Run a reservoir computing experiment: acquire states, "
                                          "train readouts online, and publish the results.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!process_parse_arguments(context, &arguments, "CONFIG", 0, 1, error))
        return false;
    if (options.version || options.reference) {
        g_autofree char *page = options.reference ? config_reference() : NULL;
        fputs(page ?: "reservoird " RESERVOIRD_VERSION "\n", stdout);
        return true;
    }
    if (!arguments[1])
        return error_input(error, "expected a CONFIG file; see --help");
    return options.check ? check(arguments[1], error) : run_and_report(arguments[1], error);
}

int main(int argc, char **argv)
{
    (void)argc;
    struct error error = {0};
    return process_end(process_start("reservoird", &error) && dispatch(argv, &error), &error);
}
