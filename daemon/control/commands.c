/* Answers requests, and carries out those that need no file. */

#include "daemon/control/replay.h"
#include "daemon/control/request.h"
#include "daemon/control/steering.h"
#include "proto/json.h"
#include "proto/readout_json.h"

bool steering_choose(const struct steering *steering, const char *readout, bool chosen[MAX_LANES],
                     struct error *error)
{
    const struct experiment *experiment = steering->experiment;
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

json_t *steering_command(struct steering *steering, const char *verb, const char *readout,
                         uint64_t frames, struct error *error)
{
    struct order order = {ORDER_COMMAND, .frames = frames};
    order.command = g_str_equal(verb, "train")    ? READOUT_TRAIN
                    : g_str_equal(verb, "freeze") ? READOUT_FREEZE
                                                  : READOUT_RESET;
    if (!steering_choose(steering, readout, order.chosen, error) ||
        !steering_order(steering, &order, error))
        return NULL;
    steering_announce(steering, EVENT_INFO, JOURNAL_COMMAND, order.frame,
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
                       !readout_accepts(lane->readout, order->weights[i], error))) {
            error_prefix(error, "readout %s: ", lane->name);
            return false;
        }
    }
    return true;
}

json_t *steering_set_weights(struct steering *steering, const json_t *weights, const char *source,
                             struct error *error)
{
    struct order order = {ORDER_SET_WEIGHTS};
    const bool ok = gather_weights(steering->experiment, weights, &order, error) &&
                    steering_order(steering, &order, error);
    order_free_weights(&order);
    if (!ok)
        return NULL;
    steering_announce(
        steering, EVENT_INFO, JOURNAL_COMMAND, order.frame,
        json_pack("{ss s{so}}", "command", "load", "replay", "weights", json_deep_copy(weights)),
        "loaded weights from %s", source);
    return done_at(order.frame);
}

static json_t *start_recording(struct steering *steering, struct error *error)
{
    struct announcer *announcer = monitor_announcer(steering->monitor);
    struct recorder *recorder = recorder_open(steering->experiment, error);
    if (!recorder)
        return NULL;
    struct order order = {ORDER_RECORD,
                          .tape = tape_new(recorder, steering->experiment, NULL, error)};
    announcer_set_recorder(announcer, recorder);
    steering->pipeline->records_trace = recorder->raw;
    if (!order.tape || !steering_order(steering, &order, error)) {
        announcer_set_recorder(announcer, NULL);
        tape_free(order.tape);
        json_decref(recorder_close(recorder));
        return NULL;
    }
    steering->recorder = recorder;
    steering->tape = order.tape;
    /* Only a recording of the whole run knows all that its readouts have seen. */
    json_t *recipe = steering->running ? NULL : replay_recipe(steering->experiment, NULL);
    steering_announce(steering, EVENT_INFO, JOURNAL_START, order.frame,
                      json_pack("{so so*}", "path", json_text(recorder->folder), "replay", recipe),
                      "recording to %s", recorder->folder);
    return json_pack("{so so}", "frame", json_count(order.frame), "path",
                     json_text(recorder->folder));
}

static json_t *stop_recording(struct steering *steering, struct error *error)
{
    struct order order = {ORDER_RECORD};
    if (!steering_order(steering, &order, error))
        return NULL;
    if (steering->running) {
        steering_announce(steering, EVENT_INFO, "recorded", order.frame, NULL, "stopped recording");
        monitor_catch_up(steering->monitor);
    }
    steering->pipeline->records_trace = false;
    announcer_set_recorder(monitor_announcer(steering->monitor), NULL);
    g_clear_pointer(&steering->tape, tape_free);
    json_t *reply = recorder_close(g_steal_pointer(&steering->recorder));
    json_object_set_new(reply, "frame", json_count(order.frame));
    return reply;
}

json_t *steering_record(struct steering *steering, bool start, struct error *error)
{
    if (!start && !steering->recorder)
        error_input(error, "nothing is being recorded");
    else if (start && steering->recorder)
        error_input(error, "already recording to %s; `reservoir record stop` ends that",
                    steering->recorder->folder);
    else if (start && !steering->experiment->config->record.path)
        error_input(error, "there is nowhere to record; put record.path in the configuration "
                           "and reload");
    else
        return start ? start_recording(steering, error) : stop_recording(steering, error);
    return NULL;
}

static json_t *carry_out(struct steering *steering, const struct request *request,
                         struct error *error)
{
    switch (request->verb) {
    case VERB_STATUS:
        return monitor_status(steering->monitor);
    case VERB_CONFIG:
        return json_pack("{sO}", "config", steering->experiment->config->resolved);
    case VERB_RELOAD:
        return steering_reload(steering, error);
    case VERB_SET:
        return steering_set(steering, request->values, error);
    case VERB_SAVE:
        return steering_save(steering, request->name, request->readout, error);
    case VERB_LOAD:
        return steering_load(steering, request->name, request->readout, request->force, error);
    case VERB_RECORD:
        return steering_record(steering, !request->stop, error);
    default:
        return steering_command(steering, verb_names[request->verb], request->readout,
                                request->frames, error);
    }
}

json_t *steering_answer(void *context, const char *bytes, size_t size)
{
    struct steering *steering = context;
    struct request request;
    struct error error;
    json_t *fields =
        request_parse(bytes, size, &request, &error) ? carry_out(steering, &request, &error) : NULL;
    /* So that a status asked for next already shows the change. */
    if (fields && request.verb != VERB_STATUS && request.verb != VERB_CONFIG)
        monitor_catch_up(steering->monitor);
    request_clear(&request);
    if (!fields)
        return request_refusal(&error);
    json_t *reply = json_pack("{sb so}", "ok", true, "generation",
                              json_count(steering->experiment->generation));
    json_object_update_new(reply, fields);
    return reply;
}
