#include "daemon/control/session.h"

#include "daemon/control/recipe.h"
#include "proto/json.h"
#include "proto/readout_json.h"

bool session_order(struct session *session, struct order *order, struct error *error)
{
    if (session->running)
        return pipeline_order(session->pipeline, order, error);
    order->frame = session->pipeline->progress.frames;
    order_apply(order, session->experiment);
    return true;
}

bool session_choose(const struct session *session, const char *readout, bool chosen[MAX_LANES],
                    struct error *error)
{
    const struct experiment *experiment = session->experiment;
    const struct lane *named = readout ? experiment_lane(experiment, readout) : NULL;
    if (readout && !named)
        return error_input(error, "there is no readout named \"%.100s\"", readout);
    for (size_t i = 0; i < experiment->lane_count; i++) {
        const struct lane *lane = experiment->lanes[i];
        /* The baseline follows the first readout, so that the two stay comparable. */
        chosen[i] = !named || named == (lane->baseline ? experiment->lanes[0] : lane);
    }
    return true;
}

static json_t *done_at(uint64_t frame)
{
    return json_pack("{so}", "frame", json_count(frame));
}

json_t *session_command(struct session *session, const char *verb, const char *readout,
                        uint64_t frames, struct error *error)
{
    struct order order = {ORDER_COMMAND, .frames = frames};
    order.command = g_str_equal(verb, "train")    ? READOUT_TRAIN
                    : g_str_equal(verb, "freeze") ? READOUT_FREEZE
                                                  : READOUT_RESET;
    if (!session_choose(session, readout, order.chosen, error) ||
        !session_order(session, &order, error))
        return NULL;
    session_announce(session, EVENT_INFO, JOURNAL_COMMAND, order.frame,
                     json_pack("{ss ss? s{so}}", "command", verb, "readout", readout, "replay",
                               "frames", json_count(frames)),
                     "%s", verb);
    return done_at(order.frame);
}

static bool gather_weights(const struct experiment *experiment, const json_t *by_readout,
                           struct order *order, struct error *error)
{
    for (size_t i = 0; i < experiment->config->readouts.count; i++) {
        const struct lane *lane = experiment->lanes[i];
        json_t *object = json_object_get(by_readout, lane->name);
        if (object && (!(order->weights[i] = weights_from_json(object, error)) ||
                       !lane_accepts(lane, order->weights[i], error))) {
            error_prefix(error, "readout %s: ", lane->name);
            return false;
        }
    }
    return true;
}

json_t *session_set_weights(struct session *session, const json_t *weights, const char *source,
                            struct error *error)
{
    struct order order = {ORDER_SET_WEIGHTS};
    const bool ok = gather_weights(session->experiment, weights, &order, error) &&
                    session_order(session, &order, error);
    order_free_weights(&order);
    if (!ok)
        return NULL;
    session_announce(
        session, EVENT_INFO, JOURNAL_COMMAND, order.frame,
        json_pack("{ss s{so}}", "command", "load", "replay", "weights", json_deep_copy(weights)),
        "loaded weights from %s", source);
    return done_at(order.frame);
}

static json_t *start_recording(struct session *session, struct error *error)
{
    struct event_log *event_log = monitor_event_log(session->monitor);
    struct recorder *recorder = recorder_open(session->experiment, error);
    if (!recorder)
        return NULL;
    struct order order = {ORDER_RECORD,
                          .tracks = track_set_new(recorder, session->experiment, NULL, error)};
    event_log_set_recorder(event_log, recorder);
    session->pipeline->records_trace = recorder->raw;
    if (!order.tracks || !session_order(session, &order, error)) {
        event_log_set_recorder(event_log, NULL);
        track_set_free(order.tracks);
        json_decref(recorder_close(recorder));
        return NULL;
    }
    session->recorder = recorder;
    session->tracks = order.tracks;
    /* Only a recording of the whole run knows all that its readouts have seen. */
    json_t *recipe = session->running ? NULL : recipe_of(session->experiment, NULL);
    session_announce(session, EVENT_INFO, JOURNAL_START, order.frame,
                     json_pack("{so so*}", "path", json_text(recorder->folder), "replay", recipe),
                     "recording to %s", recorder->folder);
    return json_pack("{so so}", "frame", json_count(order.frame), "path",
                     json_text(recorder->folder));
}

static json_t *stop_recording(struct session *session, struct error *error)
{
    struct order order = {ORDER_RECORD};
    if (!session_order(session, &order, error))
        return NULL;
    if (session->running) {
        session_announce(session, EVENT_INFO, "recorded", order.frame, NULL, "stopped recording");
        monitor_catch_up(session->monitor);
    }
    session->pipeline->records_trace = false;
    event_log_set_recorder(monitor_event_log(session->monitor), NULL);
    g_clear_pointer(&session->tracks, track_set_free);
    json_t *reply = recorder_close(g_steal_pointer(&session->recorder));
    json_object_set_new(reply, "frame", json_count(order.frame));
    return reply;
}

json_t *session_record(struct session *session, bool start, struct error *error)
{
    if (!start && !session->recorder)
        error_input(error, "nothing is being recorded");
    else if (start && session->recorder)
        error_input(error, "already recording to %s; `reservoir record stop` ends that",
                    session->recorder->folder);
    else if (start && !session->experiment->config->record.path)
        error_input(error, "there is nowhere to record; put record.path in the configuration "
                           "and reload");
    else
        return start ? start_recording(session, error) : stop_recording(session, error);
    return NULL;
}

bool session_fetch_weights(struct session *session, const char *readout, struct order *order,
                           struct error *error)
{
    const struct experiment *experiment = session->experiment;
    order->kind = ORDER_GET_WEIGHTS;
    if (!session_choose(session, readout, order->chosen, error))
        return false;
    for (size_t i = 0; i < experiment->config->readouts.count; i++)
        if (order->chosen[i])
            order->weights[i] = memory_new(1, readout_weights_size(experiment->lanes[i]->readout));
    return session_order(session, order, error);
}
