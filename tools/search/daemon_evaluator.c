/* Evaluates a candidate on a running daemon: sets its keys, lets the bench settle, trains the
 * readouts afresh, and tests them. At the end it leaves the daemon as it found it. */
#include <stdio.h>

#include "drivers/source.h"
#include "proto/json.h"
#include "tools/search/search.h"

#define ENTRY "daemon"
#define WEIGHTS "before-search"
#define POLL_MICROSECONDS 25000
#define SILENT_SECONDS 60
/* A measurement fails once this many times its frames, and the spare ones, have passed unscored. */
#define PATIENCE 10
#define SPARE_FRAMES 10000
#define LEAST_PATIENCE (2 * G_TIME_SPAN_SECOND) /* a fast source passes them between two looks */

enum measurement_outcome {
    MEASURED,
    FAILED,    /* this candidate */
    DISTURBED, /* someone else changed the settings */
    ABANDONED, /* and with it the search */
};

static json_t *set_request(json_t *candidate)
{
    g_auto(GStrv) overrides = candidate_overrides(candidate);
    json_t *values = json_array();
    for (char **override = overrides; *override; override++)
        json_array_append_new(values, json_text(*override));
    return json_pack("{s:s, s:o}", "command", "set", "values", values);
}

static json_t *daemon_ask(const struct search *search, const char *command, struct error *error)
{
    return control_request(&search->control, json_pack("{s:s}", "command", command), error);
}

/* Takes over the request. */
static bool tell(const struct search *search, json_t *request, struct error *error)
{
    json_auto_t *reply = control_request(&search->control, request, error);
    return reply != NULL;
}

static json_int_t generation_of(const json_t *reply)
{
    return (json_int_t)count_at(reply, "generation");
}

/* False if the search was stopped meanwhile. */
static bool pause_for(const struct search *search, double microseconds)
{
    const int64_t end = g_get_monotonic_time() + (int64_t)microseconds;
    for (int64_t left; !*search->stop && (left = end - g_get_monotonic_time()) > 0;)
        g_usleep(MIN(left, POLL_MICROSECONDS));
    return !*search->stop;
}

/* Whether a wait is over, given two statuses in a row. */
typedef bool condition_fn(const struct search *search, const json_t *before, const json_t *now);

static uint64_t usable_frames(const json_t *status)
{
    json_t *first = json_object_iter_value(json_object_iter(json_object_get(status, "readouts")));
    return count_at(status, "frames") - count_at(first, "skipped_frames");
}

/* What the instrument had buffered before the change is skipped, and must not use up training. */
static bool is_flowing(const struct search *search, const json_t *before, const json_t *now)
{
    (void)search;
    return before && usable_frames(now) > usable_frames(before);
}

static bool is_tested(const struct search *search, const json_t *before, const json_t *now)
{
    (void)before;
    const char *name;
    json_t *readout;
    json_object_foreach (json_object_get(now, "readouts"), name, readout)
        if (g_strcmp0(text_at(readout, "state"), "testing") != 0 ||
            !(number_at(readout, "test.frames") * number_at(readout, "test.repeats") + 0.5 >
              (double)search->settings->measurement.test))
            return false;
    return true;
}

/* `began` is the reply to the command that the wait follows. */
static enum measurement_outcome await(const struct search *search, uint64_t train,
                                      condition_fn *condition, const json_t *began, json_t **status,
                                      struct error *error)
{
    json_decref(g_steal_pointer(status));
    uint64_t frame = count_at(began, "frame");
    const uint64_t last_frame = frame + PATIENCE * (train + search->settings->measurement.test) +
                                2 * search->daemon_period + SPARE_FRAMES;
    const int64_t began_at = g_get_monotonic_time();
    int64_t moved_at = began_at;
    bool told = false;
    while (pause_for(search, POLL_MICROSECONDS)) {
        json_auto_t *before = *status;
        *status = daemon_ask(search, "status", error);
        if (!*status)
            break;
        if (generation_of(*status) != generation_of(began))
            return DISTURBED;
        if (condition(search, before, *status))
            return MEASURED;
        if (count_at(*status, "frame") != frame)
            moved_at = g_get_monotonic_time();
        frame = count_at(*status, "frame");
        if (frame > last_frame && moved_at - began_at > LEAST_PATIENCE) {
            error_runtime(error, "hardly any frame could be scored: clipped, unlocked or lost");
            return FAILED;
        }
        if (g_get_monotonic_time() - moved_at < SILENT_SECONDS * G_TIME_SPAN_SECOND)
            continue;
        error_runtime(error, "the daemon has had no frame for %d s", SILENT_SECONDS);
        if (!source_traits(search->config).on_call)
            break;
        /* A call may take any time, and a program that died may be started again. */
        if (!told)
            fprintf(stderr, "%s; waiting for the bench's program\n", error->text);
        told = true;
    }
    return ABANDONED;
}

static enum measurement_outcome train_and_test(const struct search *search, uint64_t train,
                                               const json_t *settled, json_t **status,
                                               struct error *error)
{
    if (!tell(search, json_pack("{s:s}", "command", "reset"), error))
        return ABANDONED;
    json_auto_t *began = control_request(
        &search->control, json_pack("{s:s, s:I}", "command", "train", "frames", (json_int_t)train),
        error);
    if (!began)
        return ABANDONED;
    if (generation_of(began) != generation_of(settled))
        return DISTURBED;
    return await(search, train, is_tested, began, status, error);
}

static enum measurement_outcome measure(const struct search *search, uint64_t train,
                                        json_t *candidate, json_t **status, struct error *error)
{
    json_auto_t *set = control_request(&search->control, set_request(candidate), error);
    if (!set) {
        /* A daemon that still answers has refused only these values. */
        json_auto_t *answer = daemon_ask(search, "status", &(struct error){0});
        return answer ? FAILED : ABANDONED;
    }
    if (!pause_for(search, search->settings->measurement.settle * G_TIME_SPAN_SECOND))
        return ABANDONED;
    json_auto_t *settled = daemon_ask(search, "status", error);
    if (!settled)
        return ABANDONED;
    if (generation_of(settled) != generation_of(set))
        return DISTURBED;
    const enum measurement_outcome outcome =
        await(search, train, is_flowing, settled, status, error);
    return outcome == MEASURED ? train_and_test(search, train, settled, status, error) : outcome;
}

/* A looped task brings the same inputs again, so tuning is kept to the places that are open to
 * training. The winner then trains for a whole period, which leaves none of those to its test. */
static json_t *remote_evaluate(const struct search *search, json_t *candidate, bool tuning,
                               struct error *error)
{
    json_auto_t *keys = json_copy(candidate);
    if (search->evolve)
        json_object_set_new(keys, "run.validate", json_boolean(tuning));
    const uint64_t train = MAX(search->settings->measurement.train,
                               search->evolve && !tuning ? search->daemon_period : 0);
    json_auto_t *status = NULL;
    enum measurement_outcome outcome;
    do
        outcome = measure(search, train, keys, &status, error);
    while (outcome == DISTURBED);
    if (outcome != MEASURED)
        return outcome == FAILED ? result_from_error(error) : NULL;
    json_auto_t *summary =
        json_pack("{s:O*, s:O*, s:O*}", "readouts", json_object_get(status, "readouts"), "baseline",
                  json_object_get(status, "baseline"), "framer", json_object_get(status, "framer"));
    return result_from_summary(summary);
}

static struct config *remote_configure(const struct search *search, json_t *candidate,
                                       struct error *error)
{
    config_auto_t *config = candidate_config(search->config, candidate, error);
    if (!config)
        return NULL;
    const char *key;
    json_t *value;
    json_object_foreach (candidate, key, value) {
        const struct option_spec *spec = config_option(config, key);
        if (spec && !spec->table && spec->reload == RELOAD_RESTART &&
            !g_str_has_prefix(key, "readouts.")) {
            error_input(error, "%s: a running daemon cannot change this; leave it out", key);
            return NULL;
        }
    }
    return config_ref(config);
}

static json_t *touched_sections(json_t *candidate, const json_t *config)
{
    json_t *sections = json_pack("{sO}", "run", json_object_get(config, "run")), *value;
    const char *key;
    json_object_foreach (candidate, key, value) {
        g_autofree char *name = g_strndup(key, strcspn(key, "."));
        json_object_set(sections, name, json_object_get(config, name) ?: json_null());
    }
    return sections;
}

static json_t *frozen_readouts(const json_t *status)
{
    json_t *names = json_array(), *readout;
    const char *name;
    json_object_foreach (json_object_get(status, "readouts"), name, readout)
        if (g_strcmp0(text_at(readout, "state"), "testing") == 0)
            json_array_append_new(names, json_string(name));
    return names;
}

/* Notes the sections that `candidate` touches, and saves the weights if the daemon can. The note is
 * in the journal, so that a search that crashed restores the daemon when it is resumed. */
static bool remote_begin(struct search *search, json_t *candidate, struct error *error)
{
    json_auto_t *reply = daemon_ask(search, "config", error);
    json_auto_t *status = reply ? daemon_ask(search, "status", error) : NULL;
    if (!status)
        return false;
    search->daemon_period = count_at(reply, "config.task.period");
    /* After a crash the daemon still has a candidate's settings, unless it was restarted. */
    json_auto_t *earlier = journal_get(search->journal, ENTRY);
    if (json_is_object(earlier) && generation_of(earlier) < generation_of(reply))
        return true;
    const bool saved = text_at(reply, "config.control.state_directory");
    if (saved &&
        !tell(search, json_pack("{s:s, s:s}", "command", "save", "name", WEIGHTS), error)) {
        error_prefix(error, "the search would lose the daemon's weights: ");
        return false;
    }
    json_auto_t *state =
        json_pack("{s:I, s:o, s:b, s:o}", "generation", generation_of(reply), "settings",
                  touched_sections(candidate, json_object_get(reply, "config")), "saved", saved,
                  "frozen", frozen_readouts(status));
    return journal_put(search->journal, ENTRY, state, error);
}

static bool have_same_keys(json_t *a, json_t *b)
{
    json_auto_t *shared = json_copy(a);
    return json_is_object(a) && json_is_object(b) && json_object_update(shared, b) == 0 &&
           json_object_size(shared) == json_object_size(a) &&
           json_object_size(a) == json_object_size(b);
}

/* Adds the keys that would turn `now` back into `before`. */
static void add_undoing(json_t *changes, const char *key, json_t *before, json_t *now)
{
    if (!have_same_keys(before, now)) {
        if (!json_equal(before, now))
            json_object_set(changes, key, before);
        return;
    }
    const char *name;
    json_t *value;
    json_object_foreach (before, name, value) {
        g_autofree char *inner = g_strconcat(key, ".", name, NULL);
        add_undoing(changes, inner, value, json_object_get(now, name));
    }
}

static bool restore_settings(const struct search *search, json_t *settings, const json_t *config,
                             struct error *error)
{
    json_auto_t *changes = json_object();
    const char *name;
    json_t *before;
    json_object_foreach (settings, name, before)
        add_undoing(changes, name, before, json_object_get(config, name));
    return json_object_size(changes) == 0 || tell(search, set_request(changes), error);
}

/* The last candidate's weights do not suit the restored settings, so at the least they retrain. */
static bool restore_readouts(const struct search *search, const json_t *state, struct error *error)
{
    bool ok = tell(search, json_pack("{s:s}", "command", "reset"), error);
    if (!is_true_at(state, "saved"))
        return ok;
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(state, "frozen"), index, name)
        ok = ok &&
             tell(search, json_pack("{s:s, s:O}", "command", "freeze", "readout", name), error);
    return ok && tell(search, json_pack("{s:s, s:s}", "command", "load", "name", WEIGHTS), error);
}

static bool remote_end(struct search *search, struct error *error)
{
    json_auto_t *state = journal_get(search->journal, ENTRY);
    if (!json_is_object(state))
        return true;
    json_auto_t *now = daemon_ask(search, "config", error);
    const bool untouched = now && generation_of(now) == generation_of(state);
    if (untouched || (now &&
                      restore_settings(search, json_object_get(state, "settings"),
                                       json_object_get(now, "config"), error) &&
                      restore_readouts(search, state, error)))
        return journal_put(search->journal, ENTRY, json_null(), error);
    error_prefix(error, "the daemon was not restored; if it still runs, repeat this command or use "
                        "`reservoir reload`: ");
    return false;
}

const struct evaluator daemon_evaluator = {remote_configure, remote_begin, remote_evaluate,
                                           remote_end};
