#include "daemon/announcer.h"

#include <inttypes.h>

#include "daemon/log.h"
#include "proto/json.h"

#define LOG_LINES_A_SECOND 20
#define WARN_EVERY (5 * SECOND)

void announcer_init(struct announcer *announcer, struct pipeline *pipeline,
                    struct telemetry *telemetry)
{
    *announcer = (struct announcer){pipeline, telemetry, .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .posted = json_array()};
}

static void admit_unlogged(struct announcer *announcer)
{
    if (announcer->unlogged)
        log_line(EVENT_INFO,
                 "%u more events came too fast to log; the telemetry and the recording "
                 "have them",
                 announcer->unlogged);
    announcer->logged = announcer->unlogged = 0;
}

void announcer_destroy(struct announcer *announcer)
{
    json_decref(announcer->posted);
}

void announce(struct announcer *announcer, enum event_level level, const char *kind, uint64_t frame,
              uint64_t generation, json_t *details, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_t *event = event_json(&(struct event){level, kind, frame}, generation);
    json_object_set_new(event, "message", json_text(message));
    json_object_update_new(event, details);

    pthread_mutex_lock(&announcer->lock);
    json_array_append_new(announcer->posted, event);
    pthread_mutex_unlock(&announcer->lock);
    wakeup_signal(&announcer->pipeline->monitor_wakeup);
}

void announcer_set_recorder(struct announcer *announcer, struct recorder *recorder)
{
    pthread_mutex_lock(&announcer->lock);
    announcer->recorder = recorder;
    pthread_mutex_unlock(&announcer->lock);
}

static void log_event(struct announcer *announcer, const json_t *event)
{
    const enum event_level level = g_str_equal(text_at(event, "level"), "info")      ? EVENT_INFO
                                   : g_str_equal(text_at(event, "level"), "warning") ? EVENT_WARNING
                                                                                     : EVENT_ERROR;
    /* Chatter must not use up the room that trouble needs. */
    if (announcer->logged >= LOG_LINES_A_SECOND * (1U + level)) {
        announcer->unlogged++;
        return;
    }
    announcer->logged++;
    const char *readout = text_at(event, "readout");
    log_line(level, "frame %lld: %s%s%s", json_integer_value(json_object_get(event, "frame")),
             readout ?: "", readout ? ": " : "", text_at(event, "message"));
}

static void deliver(struct announcer *announcer, json_t *event)
{
    pthread_mutex_lock(&announcer->lock);
    if (announcer->recorder)
        recorder_add_event(announcer->recorder, event);
    pthread_mutex_unlock(&announcer->lock);
    if (g_str_equal(text_at(event, "kind"), JOURNAL_JOB))
        return;
    json_object_del(event, "replay");
    telemetry_send(announcer->telemetry, TOPIC_EVENTS, event);
    log_event(announcer, event);
}

static void drain(struct announcer *announcer, struct queue *queue)
{
    /* Only what is there now: a flood must not keep the monitor from its other work. */
    const uint64_t end = queue->fifo.written;
    const struct dated_event *dated;
    for (; queue->fifo.read < end && (dated = queue_peek(queue)); queue_pop(queue)) {
        json_auto_t *event = event_json(&dated->event, dated->generation);
        deliver(announcer, event);
    }
}

bool announcer_has_news(struct announcer *announcer)
{
    pthread_mutex_lock(&announcer->lock);
    const bool posted = json_array_size(announcer->posted);
    pthread_mutex_unlock(&announcer->lock);
    return posted || fifo_used(&announcer->pipeline->acquisition.events.fifo) ||
           fifo_used(&announcer->pipeline->learning.events.fifo);
}

void announcer_flush(struct announcer *announcer)
{
    pthread_mutex_lock(&announcer->lock);
    json_auto_t *posted = announcer->posted;
    announcer->posted = json_array();
    pthread_mutex_unlock(&announcer->lock);

    /* The pipeline's events led up to the posted ones, except at the very start. */
    size_t index = 0;
    json_t *event;
    for (; (event = json_array_get(posted, index)) && count_at(event, "frame") == 0; index++)
        deliver(announcer, event);
    drain(announcer, &announcer->pipeline->acquisition.events);
    drain(announcer, &announcer->pipeline->learning.events);
    for (; (event = json_array_get(posted, index)); index++)
        deliver(announcer, event);

    if (monotonic_ns() - announcer->log_from > SECOND || announcer->pipeline->finished) {
        announcer->log_from = monotonic_ns();
        admit_unlogged(announcer);
    }
}

json_t *announcer_check_recording(struct announcer *announcer, const struct snapshot *snapshot)
{
    pthread_mutex_lock(&announcer->lock);
    json_t *status = announcer->recorder ? recorder_status(announcer->recorder) : json_null();
    pthread_mutex_unlock(&announcer->lock);

    const uint64_t frame = snapshot->progress.frames, generation = snapshot->experiment->generation;
    const uint64_t lost = count_at(status, "lost_frames");
    const char *failure = text_at(status, "error");
    if (failure && !announcer->failure_told)
        announce(announcer, EVENT_ERROR, "record_failed", frame, generation, NULL,
                 "cannot write to %s: %s", text_at(status, "path"), failure);
    announcer->failure_told = failure;
    const bool due =
        monotonic_ns() - announcer->warned_at > WARN_EVERY || announcer->pipeline->finished;
    if (lost > announcer->lost_frames_told && due) {
        announcer->warned_at = monotonic_ns();
        announce(announcer, EVENT_WARNING, "record_loss", frame, generation,
                 json_pack("{so}", "lost_frames", json_count(lost)),
                 "the disk is full or too slow: %" PRIu64 " frames are missing from the recording",
                 lost);
    }
    if (due || lost == 0)
        announcer->lost_frames_told = lost;
    return status;
}
