#include "daemon/event_log.h"

#include <inttypes.h>

#include "daemon/log.h"
#include "daemon/reasons.h"
#include "proto/json.h"

#define LOG_LINES_A_SECOND 20
#define WARN_EVERY (5 * SECOND)

static void admit_unlogged(struct event_log *event_log)
{
    if (event_log->unlogged)
        log_line(EVENT_INFO,
                 "%u more events came too fast to log; the telemetry and the recording "
                 "have them",
                 event_log->unlogged);
    event_log->logged = event_log->unlogged = 0;
}

void event_log_post(struct event_log *event_log, enum event_level level, const char *kind,
                    uint64_t frame, uint64_t generation, json_t *details, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_t *event = event_json(&(struct event){level, kind, frame}, generation);
    json_object_set_new(event, "message", json_text(message));
    json_object_update_new(event, details);

    pthread_mutex_lock(&event_log->lock);
    json_array_append_new(event_log->posted, event);
    pthread_mutex_unlock(&event_log->lock);
    wakeup_signal(&event_log->pipeline->monitor_wakeup);
}

void event_log_set_recorder(struct event_log *event_log, struct recorder *recorder)
{
    pthread_mutex_lock(&event_log->lock);
    event_log->recorder = recorder;
    pthread_mutex_unlock(&event_log->lock);
}

static void log_event(struct event_log *event_log, const json_t *event)
{
    const enum event_level level = g_str_equal(text_at(event, "level"), "info")      ? EVENT_INFO
                                   : g_str_equal(text_at(event, "level"), "warning") ? EVENT_WARNING
                                                                                     : EVENT_ERROR;
    /* Chatter must not use up the room that trouble needs. */
    if (event_log->logged >= LOG_LINES_A_SECOND * (1U + level)) {
        event_log->unlogged++;
        return;
    }
    event_log->logged++;
    const char *readout = text_at(event, "readout");
    log_line(level, "frame %lld: %s%s%s", json_integer_value(json_object_get(event, "frame")),
             readout ?: "", readout ? ": " : "", text_at(event, "message"));
}

static void deliver(struct event_log *event_log, json_t *event)
{
    pthread_mutex_lock(&event_log->lock);
    if (event_log->recorder)
        recorder_add_event(event_log->recorder, event);
    pthread_mutex_unlock(&event_log->lock);
    if (g_str_equal(text_at(event, "kind"), JOURNAL_JOB))
        return;
    json_object_del(event, "replay");
    reasons_note(event_log->reasons, event);
    telemetry_send(event_log->telemetry, TOPIC_EVENTS, event);
    log_event(event_log, event);
}

static void drain(struct event_log *event_log, struct queue *queue)
{
    /* Only what is there now: a flood must not keep the monitor from its other work. */
    const uint64_t end = queue->fifo.written;
    const struct dated_event *dated;
    for (; queue->fifo.read < end && (dated = queue_peek(queue)); queue_pop(queue)) {
        json_auto_t *event = event_json(&dated->event, dated->generation);
        deliver(event_log, event);
    }
}

bool event_log_has_news(struct event_log *event_log)
{
    pthread_mutex_lock(&event_log->lock);
    const bool posted = json_array_size(event_log->posted);
    pthread_mutex_unlock(&event_log->lock);
    return posted || fifo_used(&event_log->pipeline->acquisition.events.fifo) ||
           fifo_used(&event_log->pipeline->learning.events.fifo);
}

void event_log_flush(struct event_log *event_log)
{
    pthread_mutex_lock(&event_log->lock);
    json_auto_t *posted = event_log->posted;
    event_log->posted = json_array();
    pthread_mutex_unlock(&event_log->lock);

    /* The pipeline's events led up to the posted ones, except at the very start. */
    size_t index = 0;
    json_t *event;
    for (; (event = json_array_get(posted, index)) && count_at(event, "frame") == 0; index++)
        deliver(event_log, event);
    drain(event_log, &event_log->pipeline->acquisition.events);
    drain(event_log, &event_log->pipeline->learning.events);
    for (; (event = json_array_get(posted, index)); index++)
        deliver(event_log, event);

    if (monotonic_ns() - event_log->log_from > SECOND || event_log->pipeline->finished) {
        event_log->log_from = monotonic_ns();
        admit_unlogged(event_log);
    }
}

json_t *event_log_check_recording(struct event_log *event_log, const struct snapshot *snapshot)
{
    pthread_mutex_lock(&event_log->lock);
    json_t *status = event_log->recorder ? recorder_status(event_log->recorder) : json_null();
    pthread_mutex_unlock(&event_log->lock);

    const uint64_t frame = snapshot->progress.frames, generation = snapshot->experiment->generation;
    const uint64_t lost = count_at(status, "lost_frames");
    const char *failure = text_at(status, "error");
    if (failure && !event_log->failure_told)
        event_log_post(event_log, EVENT_ERROR, "record_failed", frame, generation, NULL,
                       "cannot write to %s: %s", text_at(status, "path"), failure);
    event_log->failure_told = failure;
    const bool due =
        monotonic_ns() - event_log->warned_at > WARN_EVERY || event_log->pipeline->finished;
    if (lost > event_log->lost_frames_told && due) {
        event_log->warned_at = monotonic_ns();
        event_log_post(event_log, EVENT_WARNING, "record_loss", frame, generation,
                       json_pack("{so}", "lost_frames", json_count(lost)),
                       "the disk is full or too slow: %" PRIu64
                       " frames are missing from the recording",
                       lost);
    }
    if (due || lost == 0)
        event_log->lost_frames_told = lost;
    return status;
}
