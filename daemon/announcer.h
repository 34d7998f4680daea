/* Where events end up: the log, the telemetry and the recording. */
#pragma once

#include "daemon/publish/telemetry.h"
#include "daemon/record/recorder.h"

struct announcer {
    struct pipeline *pipeline;
    struct telemetry *telemetry;
    int64_t log_from; /* the log takes only so many lines a second */
    unsigned logged, unlogged;
    int64_t warned_at; /* of the recording's trouble */
    uint64_t lost_frames_told;
    bool failure_told;

    pthread_mutex_t lock;
    json_t *posted;
    struct recorder *recorder;
};

void announcer_init(struct announcer *announcer, struct pipeline *pipeline,
                    struct telemetry *telemetry);
void announcer_destroy(struct announcer *announcer);

/* From any ordinary thread. `details` are further fields, or NULL; the reference is taken over. */
PRINTF_LIKE(7)
void announce(struct announcer *announcer, enum event_level level, const char *kind, uint64_t frame,
              uint64_t generation, json_t *details, const char *format, ...);
void announcer_set_recorder(struct announcer *announcer, struct recorder *recorder);

/* The rest is for the monitor's thread. */
bool announcer_has_news(struct announcer *announcer);
void announcer_flush(struct announcer *announcer);
/* The recorder's status, or null. Raises an event when it is losing frames. */
json_t *announcer_check_recording(struct announcer *announcer, const struct snapshot *snapshot);
