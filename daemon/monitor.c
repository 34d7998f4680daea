#include "daemon/monitor.h"

#include <math.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/engine/summary.h"
#include "daemon/log.h"
#include "daemon/publish/streamer.h"
#include "daemon/reasons.h"
#include "drivers/os/signals.h"
#include "proto/json.h"

#define LOOK_EVERY (100 * MILLISECOND)
#define FEED_WATCHDOG_EVERY (200 * MILLISECOND)
/* Large weights are published less often, so that encoding them stays a small load. */
#define NANOSECONDS_A_WEIGHT_BYTE 5000

struct monitor {
    struct pipeline *pipeline;
    const struct experiment *experiment; /* that of the latest snapshot */
    struct telemetry telemetry;
    struct streamer *streamer;
    struct event_log event_log;

    bool joined;               /* a subscriber, who gets everything at once */
    bool publishing, greeting; /* what the snapshot under way is for */
    int64_t next_look, next_telemetry, next_weights, next_feed;
    uint64_t heartbeats[2];
    double rate;
    struct progress rate_from;

    pthread_mutex_t lock;
    pthread_cond_t caught_up;
    json_t *status;
    _Atomic uint64_t asked; /* calls of monitor_catch_up(), */
    uint64_t serving;       /* those before the snapshot under way, */
    uint64_t served;        /* and those that may return */
};

struct monitor *monitor_open(void *context, struct pipeline *pipeline, const struct config *config,
                             struct error *error)
{
    struct monitor *monitor = g_new(struct monitor, 1);
    *monitor = (struct monitor){pipeline, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .caught_up = PTHREAD_COND_INITIALIZER};
    monitor->event_log =
        (struct event_log){pipeline, &monitor->telemetry, .reasons = json_array(),
                           .lock = PTHREAD_MUTEX_INITIALIZER, .posted = json_array()};
    if (telemetry_open(&monitor->telemetry, context, config, error))
        return monitor;
    monitor_close(monitor);
    return NULL;
}

bool monitor_attach(struct monitor *monitor, void *context, const struct experiment *experiment,
                    struct error *error)
{
    monitor->experiment = experiment;
    monitor->streamer = streamer_open(context, experiment, &monitor->pipeline->stream, error);
    if (!monitor->streamer)
        error_prefix(error, "publish.stream: ");
    return monitor->streamer;
}

void monitor_close(struct monitor *monitor)
{
    if (!monitor)
        return;
    streamer_close(monitor->streamer);
    publisher_close(monitor->telemetry.publisher);
    publisher_close(monitor->telemetry.latest);
    json_decref(monitor->event_log.posted);
    json_decref(monitor->event_log.reasons);
    json_decref(monitor->status);
    g_free(monitor);
}

struct event_log *monitor_event_log(struct monitor *monitor)
{
    return &monitor->event_log;
}

static json_t *make_metrics(struct monitor *monitor, const struct snapshot *snapshot)
{
    const double seconds = snapshot->progress.seconds - monitor->rate_from.seconds;
    if (seconds >= 0.5 || monitor->rate_from.seconds == 0)
        monitor->rate = (double)(snapshot->progress.frames - monitor->rate_from.frames) / seconds;
    if (seconds >= 0.5)
        monitor->rate_from = snapshot->progress;
    const struct pipeline *pipeline = monitor->pipeline;
    const uint64_t unpublished = streamer_dropped(monitor->streamer) +
                                 pipeline->acquisition.events.refused +
                                 pipeline->learning.events.refused;
    json_t *metrics = metrics_json(snapshot);
    json_object_set_new(metrics, "rate", json_number_or_null(monitor->rate));
    json_object_set_new(metrics, "dropped_messages", json_count(unpublished));
    json_object_set_new(metrics, "recording",
                        event_log_check_recording(&monitor->event_log, snapshot));
    return metrics;
}

static void publish(struct monitor *monitor, const struct snapshot *snapshot, const json_t *metrics)
{
    struct telemetry *telemetry = &monitor->telemetry;
    telemetry_send(telemetry, TOPIC_METRICS, metrics);
    telemetry_send_readouts(telemetry, TOPIC_OUTPUTS, snapshot);
    if (snapshot->with_weights && telemetry_wants(telemetry, TOPIC_WEIGHTS)) {
        telemetry_send_readouts(telemetry, TOPIC_WEIGHTS, snapshot);
        monitor->next_weights = monotonic_ns();
        for (size_t i = 0; i < snapshot->experiment->config->readouts.count; i++)
            monitor->next_weights += NANOSECONDS_A_WEIGHT_BYTE *
                                     (int64_t)weights_used(snapshot->experiment->lanes[i]->weights);
    }
    if (monitor->greeting) {
        const struct event event = {EVENT_INFO, "running", snapshot->progress.frames,
                                    .message = "reservoird " RESERVOIRD_VERSION " is running"};
        json_auto_t *greeting = event_json(&event, snapshot->experiment->generation);
        json_object_set(greeting, "reasons", json_object_get(metrics, "reasons"));
        telemetry_send(telemetry, TOPIC_EVENTS, greeting);
    }
}

static void take_snapshot(struct monitor *monitor)
{
    struct snapshot *snapshot = &monitor->pipeline->snapshot;
    monitor->experiment = snapshot->experiment;
    streamer_update(monitor->streamer, monitor->experiment);
    json_t *metrics = make_metrics(monitor, snapshot);
    event_log_flush(&monitor->event_log);
    json_object_set_new(metrics, "reasons", reasons_in_force(monitor->event_log.reasons, metrics));
    if (monitor->publishing)
        publish(monitor, snapshot, metrics);
    if (isatty(STDERR_FILENO)) {
        g_autofree char *line = status_line(metrics);
        log_status(line);
    }
    /* A measurement is worth having without its recording; any other run can be made again. */
    if (monitor->event_log.failure_told && monitor->experiment->traits.repeatable)
        pipeline_stop(monitor->pipeline);
    snapshot->state = SNAPSHOT_IDLE;

    pthread_mutex_lock(&monitor->lock);
    json_decref(monitor->status);
    monitor->status = metrics;
    monitor->served = monitor->serving;
    pthread_cond_broadcast(&monitor->caught_up);
    pthread_mutex_unlock(&monitor->lock);
}

static bool look_is_due(const struct monitor *monitor, int64_t now)
{
    return monitor->pipeline->snapshot.state == SNAPSHOT_IDLE &&
           (monitor->joined || monitor->asked != monitor->serving || now >= monitor->next_look);
}

static void ask_for_snapshot(struct monitor *monitor, int64_t now)
{
    const int64_t interval = (int64_t)(monitor->experiment->config->publish.interval * SECOND);
    monitor->next_telemetry = MIN(monitor->next_telemetry, now + interval);
    monitor->greeting = monitor->joined;
    monitor->publishing = monitor->joined || now >= monitor->next_telemetry;
    if (now >= monitor->next_telemetry)
        monitor->next_telemetry = now + interval;
    monitor->next_look = MIN(monitor->next_telemetry, now + LOOK_EVERY);
    monitor->serving = monitor->asked;
    const bool weights = monitor->publishing &&
                         telemetry_wants(&monitor->telemetry, TOPIC_WEIGHTS) &&
                         (monitor->joined || now >= monitor->next_weights);
    monitor->joined = false;
    pipeline_ask_for_snapshot(monitor->pipeline, weights);
}

/* Both threads go round their loops even while they wait for an instrument; a hung one does not. */
static void feed_watchdog(struct monitor *monitor, int64_t now)
{
    const uint64_t beats[] = {monitor->pipeline->acquisition.heartbeat,
                              monitor->pipeline->learning.heartbeat};
    if (now < monitor->next_feed || beats[0] == monitor->heartbeats[0] ||
        beats[1] == monitor->heartbeats[1])
        return;
    memcpy(monitor->heartbeats, beats, sizeof beats);
    monitor->next_feed = now + FEED_WATCHDOG_EVERY;
    if (monitor->status && getenv("NOTIFY_SOCKET")) {
        g_autofree char *line = status_line(monitor->status);
        sd_notifyf(0, "WATCHDOG=1\nSTATUS=%s", line);
    }
}

static bool has_news(struct monitor *monitor)
{
    struct pipeline *pipeline = monitor->pipeline;
    return pipeline->finished || pipeline->snapshot.state == SNAPSHOT_READY ||
           look_is_due(monitor, monotonic_ns()) || event_log_has_news(&monitor->event_log) ||
           fifo_used(&pipeline->stream.queue.fifo) ||
           (signals_stop_wanted() && !pipeline->stopping);
}

static void wait_for_news(struct monitor *monitor)
{
    struct wakeup *wakeup = &monitor->pipeline->monitor_wakeup;
    zmq_pollitem_t items[] = {
        {NULL, wakeup->fd, ZMQ_POLLIN, 0},
        {monitor->telemetry.publisher->socket, -1, ZMQ_POLLIN, 0},
        {streamer_socket(monitor->streamer), -1, ZMQ_POLLIN, 0},
        {monitor->telemetry.latest->socket, -1, ZMQ_POLLIN, 0},
    };
    const int64_t until_look = monitor->pipeline->snapshot.state == SNAPSHOT_IDLE
                                   ? monitor->next_look - monotonic_ns()
                                   : LOOK_EVERY;
    wakeup_arm(wakeup);
    zmq_poll(items, LENGTH_OF(items), has_news(monitor) ? 0 : MAX(until_look, 0) / MILLISECOND + 1);
    wakeup->armed = false;
    if (items[0].revents)
        wakeup_clear(wakeup);
    if ((items[1].revents || items[3].revents) && telemetry_update(&monitor->telemetry))
        monitor->joined = true;
    if (items[2].revents)
        streamer_update(monitor->streamer, monitor->experiment);
}

json_t *monitor_run(struct monitor *monitor)
{
    struct pipeline *pipeline = monitor->pipeline;
    while (!pipeline->finished) {
        wait_for_news(monitor);
        if (streamer_drain(monitor->streamer))
            streamer_update(monitor->streamer, monitor->experiment);
        if (signals_stop_wanted() && !pipeline->stopping)
            pipeline_stop(pipeline);
        if (event_log_has_news(&monitor->event_log))
            event_log_flush(&monitor->event_log);
        if (pipeline->snapshot.state == SNAPSHOT_READY)
            take_snapshot(monitor);
        const int64_t now = monotonic_ns();
        if (look_is_due(monitor, now))
            ask_for_snapshot(monitor, now);
        feed_watchdog(monitor, now);
    }
    pipeline_join(pipeline);
    while (fifo_used(&pipeline->stream.queue.fifo))
        streamer_drain(monitor->streamer);
    monitor->publishing = true;
    monitor->greeting = false;
    monitor->serving = COUNT_UNSET;
    telemetry_update(&monitor->telemetry);
    take_snapshot(monitor);
    log_status(NULL);
    json_t *summary = monitor_status(monitor);
    const char *const momentary[] = {
        "frame",    "generation", "ser",       "nmse",    "rate", "latency", "dropped_messages",
        "interval", "reasons",    "switching", "analogue"};
    for (size_t i = 0; i < LENGTH_OF(momentary); i++)
        json_object_del(summary, momentary[i]);
    return summary;
}

void monitor_catch_up(struct monitor *monitor)
{
    const uint64_t ticket = ++monitor->asked;
    wakeup_signal(&monitor->pipeline->monitor_wakeup);
    pthread_mutex_lock(&monitor->lock);
    while (monitor->served < ticket)
        pthread_cond_wait(&monitor->caught_up, &monitor->lock);
    pthread_mutex_unlock(&monitor->lock);
}

json_t *monitor_status(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    while (!monitor->status)
        pthread_cond_wait(&monitor->caught_up, &monitor->lock);
    json_t *status = json_deep_copy(monitor->status);
    pthread_mutex_unlock(&monitor->lock);
    return status;
}
