/* Where events end up: the log, the telemetry and the recording. */
#pragma once

#include "daemon/publish/telemetry.h"
#include "daemon/record/recorder.h"

struct event_log {
    struct pipeline *pipeline;
    struct telemetry *telemetry;
    int64_t log_from; /* the log takes only so many lines a second */
    unsigned logged, unlogged;
    int64_t warned_at; /* of the recording's trouble */
    uint64_t lost_frames_told;
    bool failure_told;
    json_t *reasons; /* as in reasons.h */

    pthread_mutex_t lock;
    json_t *posted;
    struct recorder *recorder;
};

/* From any ordinary thread. `details` are further fields, or NULL; the reference is taken over. */
PRINTF_LIKE(7)
void event_log_post(struct event_log *event_log, enum event_level level, const char *kind,
                    uint64_t frame, uint64_t generation, json_t *details, const char *format, ...);
void event_log_set_recorder(struct event_log *event_log, struct recorder *recorder);

/* The rest is for the monitor's thread. */
bool event_log_has_news(struct event_log *event_log);
void event_log_flush(struct event_log *event_log);
/* The recorder's status, or null. Raises an event when it is losing frames. */
json_t *event_log_check_recording(struct event_log *event_log, const struct snapshot *snapshot);
