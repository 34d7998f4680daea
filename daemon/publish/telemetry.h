/* The telemetry socket: [topic][JSON]. */
#pragma once

#include "daemon/pipeline/pipeline.h"
#include "daemon/publish/publisher.h"

enum telemetry_topic {
    TOPIC_METRICS,
    TOPIC_WEIGHTS,
    TOPIC_OUTPUTS,
    TOPIC_EVENTS,
    TOPIC_COUNT,
};

struct telemetry {
    struct publisher *publisher;
    struct publisher *latest; /* the metrics again, in one part, as ZMQ_CONFLATE needs */
    double started;
    uint64_t seq[TOPIC_COUNT];
};

bool telemetry_open(struct telemetry *telemetry, void *context, const struct config *config,
                    struct error *error);
/* As publisher_update(), for both sockets. */
bool telemetry_update(struct telemetry *telemetry);
bool telemetry_wants(const struct telemetry *telemetry, enum telemetry_topic topic);
/* Sends the fields of `body`, which has `frame` and `generation`, under the common ones. */
void telemetry_send(struct telemetry *telemetry, enum telemetry_topic topic, const json_t *body);
/* The outputs or the weights. */
void telemetry_send_readouts(struct telemetry *telemetry, enum telemetry_topic topic,
                             const struct snapshot *snapshot);

/* The bodies of the other messages. */
json_t *metrics_json(const struct snapshot *snapshot);
json_t *event_json(const struct event *event, uint64_t generation);
