/* Evaluates a candidate on a running daemon: sets its keys, lets the bench settle, trains the
 * readouts afresh, and tests them. */
#include <glib.h>

#include "proto/json.h"
#include "tools/search/daemon_state.h"
#include "tools/search/evaluator.h"

#define POLL_MICROSECONDS 25000
#define SILENT_SECONDS 60
/* A trial fails once this many times its frames, and the spare ones, have passed unscored. */
#define PATIENCE 10
#define SPARE_FRAMES 10000
#define LEAST_PATIENCE (2 * G_TIME_SPAN_SECOND) /* a fast source passes them between two looks */

struct remote {
    struct evaluator evaluator;
    struct trial_config trial;
    struct control_address address;
};

enum trial_outcome {
    TRIAL_OK,
    TRIAL_FAILED,    /* this candidate */
    TRIAL_DISTURBED, /* someone else changed the settings */
    TRIAL_ABANDONED, /* and with it the search */
};

static const struct remote *remote_of(struct evaluator *evaluator)
{
    return CONTAINER_OF(evaluator, struct remote, evaluator);
}

/* False if the search was stopped meanwhile. */
static bool pause_for(const struct remote *remote, double microseconds)
{
    const int64_t end = g_get_monotonic_time() + (int64_t)microseconds;
    for (int64_t left; !*remote->evaluator.stop && (left = end - g_get_monotonic_time()) > 0;)
        g_usleep(MIN(left, POLL_MICROSECONDS));
    return !*remote->evaluator.stop;
}

/* Whether a wait is over, given two statuses in a row. */
typedef bool condition_fn(const struct remote *remote, const json_t *before, const json_t *now);

static uint64_t usable_frames(const json_t *status)
{
    json_t *first = json_object_iter_value(json_object_iter(json_object_get(status, "readouts")));
    return count_at(status, "frames") - count_at(first, "skipped_frames");
}

/* What the instrument had buffered before the change is skipped, and must not use up training. */
static bool is_flowing(const struct remote *remote, const json_t *before, const json_t *now)
{
    (void)remote;
    return before && usable_frames(now) > usable_frames(before);
}

static bool is_tested(const struct remote *remote, const json_t *before, const json_t *now)
{
    (void)before;
    const char *name;
    json_t *readout;
    json_object_foreach (json_object_get(now, "readouts"), name, readout)
        if (count_at(readout, "test.frames") < remote->trial.test)
            return false;
    return true;
}

/* `began` is the reply to the command that the wait follows. */
static enum trial_outcome await(const struct remote *remote, condition_fn *condition,
                                const json_t *began, json_t **status, struct error *error)
{
    json_decref(g_steal_pointer(status));
    uint64_t frame = count_at(began, "frame");
    const uint64_t last_frame =
        frame + PATIENCE * (remote->trial.train + remote->trial.test) + SPARE_FRAMES;
    const int64_t began_at = g_get_monotonic_time();
    int64_t moved_at = began_at;
    while (pause_for(remote, POLL_MICROSECONDS)) {
        json_auto_t *before = *status;
        *status = daemon_ask(&remote->address, "status", error);
        if (!*status)
            break;
        if (count_at(*status, "generation") != count_at(began, "generation"))
            return TRIAL_DISTURBED;
        if (condition(remote, before, *status))
            return TRIAL_OK;
        if (count_at(*status, "frame") != frame)
            moved_at = g_get_monotonic_time();
        frame = count_at(*status, "frame");
        if (frame > last_frame && moved_at - began_at > LEAST_PATIENCE) {
            error_runtime(error, "hardly any frame could be scored: clipped, unlocked or lost");
            return TRIAL_FAILED;
        }
        if (g_get_monotonic_time() - moved_at > SILENT_SECONDS * G_TIME_SPAN_SECOND) {
            error_runtime(error, "the daemon has had no frame for %d s", SILENT_SECONDS);
            break;
        }
    }
    return TRIAL_ABANDONED;
}

static enum trial_outcome train_and_test(const struct remote *remote, const json_t *settled,
                                         json_t **status, struct error *error)
{
    json_auto_t *reset = daemon_ask(&remote->address, "reset", error);
    if (!reset)
        return TRIAL_ABANDONED;
    json_auto_t *began = control_request(
        &remote->address,
        json_pack("{s:s, s:I}", "command", "train", "frames", (json_int_t)remote->trial.train),
        error);
    if (!began)
        return TRIAL_ABANDONED;
    if (count_at(began, "generation") != count_at(settled, "generation"))
        return TRIAL_DISTURBED;
    return await(remote, is_tested, began, status, error);
}

static enum trial_outcome run_trial(const struct remote *remote, json_t *candidate, json_t **status,
                                    struct error *error)
{
    const struct control_address *address = &remote->address;
    json_auto_t *set = daemon_set(address, candidate, error);
    if (!set) {
        /* A daemon that still answers has refused only these values. */
        json_auto_t *answer = daemon_ask(address, "status", &(struct error){0});
        return answer ? TRIAL_FAILED : TRIAL_ABANDONED;
    }
    if (!pause_for(remote, remote->trial.settle * G_TIME_SPAN_SECOND))
        return TRIAL_ABANDONED;
    json_auto_t *settled = daemon_ask(address, "status", error);
    if (!settled)
        return TRIAL_ABANDONED;
    if (count_at(settled, "generation") != count_at(set, "generation"))
        return TRIAL_DISTURBED;
    const enum trial_outcome outcome = await(remote, is_flowing, settled, status, error);
    return outcome == TRIAL_OK ? train_and_test(remote, settled, status, error) : outcome;
}

static json_t *remote_evaluate(struct evaluator *evaluator, json_t *candidate, struct error *error)
{
    json_auto_t *status = NULL;
    enum trial_outcome outcome;
    do
        outcome = run_trial(remote_of(evaluator), candidate, &status, error);
    while (outcome == TRIAL_DISTURBED);
    if (outcome != TRIAL_OK)
        return outcome == TRIAL_FAILED ? result_from_error(error) : NULL;
    json_auto_t *summary =
        json_pack("{s:O*, s:O*, s:O*}", "readouts", json_object_get(status, "readouts"), "baseline",
                  json_object_get(status, "baseline"), "framer", json_object_get(status, "framer"));
    return result_from_summary(summary);
}

static bool remote_check(struct evaluator *evaluator, json_t *candidate, struct error *error)
{
    struct config *config = candidate_config(evaluator->config, candidate, error);
    bool ok = config != NULL;
    const char *key;
    json_t *value;
    json_object_foreach (candidate, key, value) {
        const struct option_spec *spec = ok ? config_option(config, key) : NULL;
        if (spec && !spec->table && spec->reload == RELOAD_RESTART &&
            !g_str_has_prefix(key, "readouts."))
            ok = error_input(error, "%s: a running daemon cannot change this; leave it out", key);
    }
    config_unref(config);
    return ok;
}

static bool remote_begin(struct evaluator *evaluator, json_t *candidate, struct journal *journal,
                         struct error *error)
{
    return daemon_state_keep(&remote_of(evaluator)->address, candidate, journal, error);
}

static bool remote_end(struct evaluator *evaluator, struct journal *journal, struct error *error)
{
    return daemon_state_restore(&remote_of(evaluator)->address, journal, error);
}

struct evaluator *daemon_evaluator_new(const struct config *config,
                                       const struct trial_config *trial,
                                       const struct control_address *address,
                                       const _Atomic bool *stop)
{
    static const struct evaluator_ops ops = {remote_check, remote_begin, remote_evaluate,
                                             remote_end};
    struct remote *remote = g_new(struct remote, 1);
    *remote = (struct remote){{&ops, config, stop}, *trial, *address};
    if (!address->endpoint && g_str_has_prefix(config->control.endpoint ?: "", "ipc://"))
        remote->address.endpoint = config->control.endpoint;
    return &remote->evaluator;
}
