/* The latest events of the present run, as the dashboard and `reservoir watch` both keep them. */
#pragma once

#include "proto/json.h"
#include "proto/subscriber.h"

struct news {
    size_t limit;    /* set by its owner */
    double started;  /* as the run says it */
    json_t *events;  /* oldest first, with the reasons that were given before we listened */
    json_t *reasons; /* of the latest metrics */
};

/* Of any telemetry. Whether it is the first message of another run. */
bool news_take(struct news *news, const struct message *message);
void news_release(struct news *news);

/* Of an analogue readout: "probing", "in use", "no response" or "unprobed". Otherwise NULL. */
const char *layer_state(const json_t *metrics, const char *readout);
/* A readout's scores in the test, once that has begun, and until then in training. */
const json_t *scores_so_far(const json_t *report);

bool has_event(const json_t *events, const json_t *event);

const char *text_or_empty(const json_t *object, const char *path);
/* Drops the oldest item of a list that would grow past `limit`. */
void append_keeping(json_t *list, json_t *item, size_t limit);
