/* The running experiment, and the commands on it that need no file. Only one thread uses it at a
 * time: the steering thread while the pipeline runs, and the main one before and after. */
#pragma once

#include "daemon/monitor.h"
#include "daemon/record/track_set.h"

struct session {
    struct pipeline *pipeline;
    struct monitor *monitor;
    struct experiment *experiment;
    struct recorder *recorder;
    struct track_set *tracks;
    bool running; /* the pipeline is; before and after, readouts are ours to touch */
};

/* Has the order carried out, by the pipeline if that is running. */
bool session_order(struct session *session, struct order *order, struct error *error);
#define session_announce(session, level, kind, frame, ...) \
    event_log_post(monitor_event_log((session)->monitor), level, kind, frame, \
                   (session)->experiment->generation, __VA_ARGS__)

/* Marks the lanes that `readout` names. Here and below, NULL means all. */
bool session_choose(const struct session *session, const char *readout, bool chosen[MAX_LANES],
                    struct error *error);
/* Fills an empty order with the present weights. Free them whatever the result. */
bool session_fetch_weights(struct session *session, const char *readout, struct order *order,
                           struct error *error);

/* Each of these announces what it did, and gives the fields of the reply, or NULL. */
json_t *session_command(struct session *session, const char *verb, const char *readout,
                        uint64_t frames, struct error *error);
/* From an object of weights by readout. */
json_t *session_set_weights(struct session *session, const json_t *weights, const char *source,
                            struct error *error);
json_t *session_record(struct session *session, bool start, struct error *error);
