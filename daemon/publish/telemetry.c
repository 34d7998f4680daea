#include "daemon/publish/telemetry.h"

#include <glib.h>
#include <zmq.h>

#include "proto/arrays.h"
#include "proto/endpoint.h"
#include "proto/json.h"
#include "proto/readout_json.h"

/* Messages that may wait for each slow subscriber: fewer once they are large, as weights can be. */
#define BACKLOG 200
#define MIN_BACKLOG 16
#define BACKLOG_BYTES (16 << 20)

static const char *const topic_names[TOPIC_COUNT] = {"metrics", "weights", "outputs", "events"};

bool telemetry_open(struct telemetry *telemetry, void *context, const struct config *config,
                    struct error *error)
{
    telemetry->publisher =
        publisher_open(context, config, config->publish.telemetry, BACKLOG, error);
    if (telemetry->publisher)
        telemetry->latest =
            publisher_open(context, config, config->publish.latest, MIN_BACKLOG, error);
    if (!telemetry->latest)
        error_prefix(error, telemetry->publisher ? "publish.latest: " : "publish.telemetry: ");
    telemetry->started = (double)g_get_real_time() / G_USEC_PER_SEC;
    return telemetry->latest;
}

bool telemetry_update(struct telemetry *telemetry)
{
    const bool joined = publisher_update(telemetry->publisher);
    return publisher_update(telemetry->latest) || joined;
}

bool telemetry_wants(const struct telemetry *telemetry, enum telemetry_topic topic)
{
    return publisher_wants(telemetry->publisher, topic_names[topic]);
}

static json_t *timestamp(void)
{
    return json_real((double)g_get_real_time() / G_USEC_PER_SEC);
}

void telemetry_send(struct telemetry *telemetry, enum telemetry_topic topic, const json_t *body)
{
    const bool to_latest = topic == TOPIC_METRICS && publisher_wants(telemetry->latest, "{");
    if (!telemetry_wants(telemetry, topic) && !to_latest)
        return;
    json_auto_t *message = json_pack("{so so si sf}", "timestamp", timestamp(), "seq",
                                     json_count(telemetry->seq[topic]++), "protocol",
                                     PROTOCOL_VERSION, "started", telemetry->started);
    json_object_update(message, (json_t *)body);
    char *text = json_dumps(message, JSON_COMPACT);
    const size_t size = strlen(text), affordable = BACKLOG_BYTES / size;
    if (affordable < BACKLOG && telemetry->publisher->socket)
        socket_set(telemetry->publisher->socket, ZMQ_SNDHWM, MAX((int)affordable, MIN_BACKLOG));
    if (telemetry_wants(telemetry, topic))
        publisher_send(telemetry->publisher, topic_names[topic], NULL, 0, text, size);
    if (to_latest)
        publisher_send(telemetry->latest, NULL, NULL, 0, text, size);
    free(text);
}

static json_t *dated(const struct snapshot *snapshot)
{
    return json_pack("{so so}", "frame", json_count(snapshot->progress.frames), "generation",
                     json_count(snapshot->experiment->generation));
}

static json_t *latency_json(const struct latency *latency)
{
    return json_pack("{so so so}", "p50", json_number_or_null(latency_quantile(latency, 0.5)),
                     "p99", json_number_or_null(latency_quantile(latency, 0.99)), "max",
                     json_number_or_null(latency_quantile(latency, 1)));
}

/* The rule of a switching channel, since any number of switches may come between two messages. */
static json_t *switching_json(const struct snapshot *snapshot)
{
    const struct experiment *experiment = snapshot->experiment;
    const json_t *task = config_lookup(experiment->config, "task");
    json_t *gains = value_at(task, "linear_gain");
    if (json_array_size(gains) < 2 || !experiment->shape.from_task || experiment->traits.recorded)
        return json_null();
    return json_pack("{so so so sI}", "gains", json_deep_copy(gains), "every",
                     json_count(count_at(task, "switch_every")), "period",
                     json_count(experiment->shape.period ?: COUNT_UNSET), "offset",
                     (json_int_t)snapshot->progress.source.task_offset);
}

static json_t *analogue_json(const struct experiment *experiment)
{
    const char *name;
    json_t *readout;
    json_object_foreach (value_at(experiment->config->resolved, "readouts"), name, readout)
        if (g_strcmp0(text_at(readout, "rule"), "analogue") == 0)
            return json_text(name);
    return json_null();
}

json_t *metrics_json(const struct snapshot *snapshot)
{
    json_t *metrics = dated(snapshot);
    json_auto_t *summary = summary_json(snapshot->experiment, &snapshot->progress);
    const json_t *first =
        json_object_get(json_object_get(summary, "readouts"), snapshot->experiment->lanes[0]->name);
    json_object_set(metrics, "ser", json_object_get(first, "ser"));
    json_object_set(metrics, "nmse", json_object_get(first, "nmse"));
    json_object_update(metrics, summary);
    json_object_set_new(metrics, "latency", latency_json(&snapshot->latency));
    json_object_set_new(metrics, "interval",
                        json_real(snapshot->experiment->config->publish.interval));
    json_object_set_new(metrics, "switching", switching_json(snapshot));
    json_object_set_new(metrics, "analogue", analogue_json(snapshot->experiment));
    return metrics;
}

static json_t *floats_json(const float *values, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_number_or_null(values[i]));
    return list;
}

static json_t *lane_outputs(const struct lane *lane)
{
    const size_t columns = readout_columns(lane->readout);
    const struct texts *classes = readout_description(lane->readout)->classes;
    const bool decided = classes && !isnan(*lane->seen);
    return json_pack("{so so so*}", "output", floats_json(lane->seen, columns), "target",
                     floats_json(lane->seen + columns, columns), "decision",
                     decided   ? json_text(classes->values[class_of(lane->seen, columns)])
                     : classes ? json_null()
                               : NULL);
}

void telemetry_send_readouts(struct telemetry *telemetry, enum telemetry_topic topic,
                             const struct snapshot *snapshot)
{
    json_auto_t *body = dated(snapshot);
    json_auto_t *readouts = json_object();
    for (size_t i = 0; i < snapshot->experiment->config->readouts.count; i++) {
        const struct lane *lane = snapshot->experiment->lanes[i];
        json_object_set_new(readouts, lane->name,
                            topic == TOPIC_WEIGHTS ? weights_to_json(lane->weights)
                                                   : lane_outputs(lane));
    }
    json_object_set(body, "readouts", readouts);
    telemetry_send(telemetry, topic, body);
}

json_t *event_json(const struct event *event, uint64_t generation)
{
    static const char *const levels[] = {"info", "warning", "error"};
    return json_pack("{so so so ss ss so so}", "timestamp", timestamp(), "frame",
                     json_count(event->frame), "generation", json_count(generation), "kind",
                     event->kind, "level", levels[event->level], "readout",
                     *event->readout ? json_text(event->readout) : json_null(), "message",
                     json_text(event->message));
}
