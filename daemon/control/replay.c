#include "daemon/control/replay.h"

#include <inttypes.h>

#include "daemon/log.h"
#include "drivers/recording/recording_source.h"
#include "proto/json.h"
#include "proto/readout_json.h"

static const char *const schedule_keys[] = {"run.washout", "run.train", "run.window"};

struct replay {
    json_t *journal; /* in the order in which things happened */
    size_t next;
    GArray *jobs; /* of struct job_mark, sorted */
    bool failed;
    struct error error;
};

struct job_mark {
    uint64_t frame;
    const char *readout;
    bool used; /* a readout may ask at one frame about one job after another */
};

static bool is_kind(const json_t *event, const char *kind)
{
    return g_strcmp0(text_at(event, "kind"), kind) == 0;
}

/* The keys that decide the outputs. */
static json_t *deciding_settings(const struct config *config)
{
    json_t *settings =
        json_pack("{so}", "readouts", json_deep_copy(config_lookup(config, "readouts")));
    for (size_t i = 0; i < LENGTH_OF(schedule_keys); i++)
        json_object_set_new(settings, schedule_keys[i],
                            json_deep_copy(config_lookup(config, schedule_keys[i])));
    return settings;
}

json_t *replay_recipe(const struct experiment *experiment, const struct experiment *old)
{
    json_t *built = json_object();
    for (size_t i = 0; i < experiment->config->readouts.count; i++) {
        struct lane *lane = experiment->lanes[i];
        if (old && experiment_lane(old, lane->name) == lane)
            continue;
        json_t *start = json_pack("{so}", "skip", json_count(lane->skip));
        if (lane->first_weights)
            json_object_set_new(start, "weights", weights_to_json(lane->first_weights));
        json_object_set_new(built, lane->name, start);
    }
    return json_pack("{so so so?}", "settings", deciding_settings(experiment->config), "built",
                     built, "task", json_deep_copy(config_lookup(experiment->config, "task")));
}

void replay_mark_rebuilt(const json_t *recipe, const struct config *config, struct rebuild *rebuild)
{
    for (size_t i = 0; recipe && i < config->readouts.count; i++)
        rebuild->readouts[i] =
            json_object_get(json_object_get(recipe, "built"), config->readouts.names[i]);
}

bool replay_prime(const json_t *recipe, struct experiment *experiment, struct error *error)
{
    const char *name;
    json_t *start;
    json_object_foreach (json_object_get(recipe, "built"), name, start) {
        struct lane *lane = experiment_lane(experiment, name);
        json_t *weights = json_object_get(start, "weights");
        if (!lane)
            return error_input(error, "the recipe builds \"%.100s\", which is no readout", name);
        if (json_is_integer(json_object_get(start, "skip")))
            lane->skip = MIN(count_at(start, "skip"), INT64_MAX);
        if (weights && !lane_start_from(lane, weights_from_json(weights, error), error))
            return false;
    }
    return true;
}

static void add_override(GPtrArray *overrides, const json_t *settings, const char *key)
{
    char *value = json_dumps(json_object_get(settings, key), JSON_ENCODE_ANY);
    g_ptr_array_add(overrides, g_strconcat(key, "=", value, NULL));
    free(value);
}

/* Takes all of the recipe's settings, or else only the readouts or the schedule that `config` says
 * nothing of. No other keys: a recording from elsewhere must not steer anything else. */
static struct config *follow_recipe(const struct config *config, const json_t *recipe, bool all,
                                    struct error *error)
{
    json_auto_t *settings = json_deep_copy(json_object_get(recipe, "settings"));
    const char *name;
    json_t *readout;
    /* The files may be gone by now; the recipe has what was in them. */
    json_object_foreach (json_object_get(settings, "readouts"), name, readout)
        json_object_del(readout, "weights");
    g_autoptr(GPtrArray) overrides = g_ptr_array_new_null_terminated(1, g_free, true);
    if (all || !config_given(config, "readouts"))
        add_override(overrides, settings, "readouts");
    const bool scheduled = config_given(config, "run.washout") || config_given(config, "run.train");
    for (size_t i = 0; i < LENGTH_OF(schedule_keys); i++)
        if (all || !(scheduled || config_given(config, schedule_keys[i])))
            add_override(overrides, settings, schedule_keys[i]);
    return config_derive(config, (const char *const *)overrides->pdata, error);
}

static bool asks_for_other_settings(const struct config *config, const json_t *recipe)
{
    json_auto_t *own = deciding_settings(config);
    const char *key;
    json_t *value;
    json_object_foreach (own, key, value) {
        if (config_given(config, key) &&
            !json_equal(value, json_object_get(json_object_get(recipe, "settings"), key)))
            return true;
    }
    return false;
}

static int compare_marks(const void *first, const void *second)
{
    const struct job_mark *a = first, *b = second;
    return a->frame != b->frame ? (a->frame > b->frame) - (a->frame < b->frame)
                                : g_strcmp0(a->readout, b->readout);
}

static bool job_is_due(void *context, const char *readout, uint64_t frame)
{
    GArray *jobs = context;
    const struct job_mark wanted = {frame, readout};
    unsigned index = 0;
    if (!g_array_binary_search(jobs, &wanted, compare_marks, &index))
        return false;
    struct job_mark *marks = (struct job_mark *)jobs->data;
    while (index > 0 && compare_marks(&marks[index - 1], &wanted) == 0)
        index--;
    for (; index < jobs->len && compare_marks(&marks[index], &wanted) == 0; index++)
        if (!marks[index].used)
            return marks[index].used = true;
    return false;
}

static struct replay *replay_new(json_t *journal)
{
    struct replay *replay = g_new0(struct replay, 1);
    replay->journal = json_incref(journal);
    replay->jobs = g_array_new(false, false, sizeof(struct job_mark));
    size_t index;
    json_t *event;
    json_array_foreach (journal, index, event) {
        const struct job_mark mark = {count_at(event, "frame"), text_at(event, "readout")};
        if (is_kind(event, JOURNAL_JOB))
            g_array_append_val(replay->jobs, mark);
    }
    g_array_sort(replay->jobs, compare_marks);
    return replay;
}

static const json_t *first_recipe(const json_t *journal)
{
    const json_t *first = json_array_get(journal, 0);
    return is_kind(first, JOURNAL_START) ? json_object_get(first, "replay") : NULL;
}

bool replay_open(struct steering *steering, struct config **config, struct error *error)
{
    const char *folder = (*config)->source.file.path;
    struct manifest manifest;
    if (!source_traits(*config).recorded)
        return true;
    if (!recording_read_manifest(folder, &manifest, error))
        return false;
    json_auto_t *journal = recording_read_journal(folder, error);
    const json_t *recipe = first_recipe(journal);
    if (!recipe) {
        if (journal)
            log_line(EVENT_INFO, "the recording began in the middle of a run, so its readouts, "
                                 "reloads and commands are not replayed");
        return journal;
    }
    const bool exact = !asks_for_other_settings(*config, recipe);
    struct config *recorded = follow_recipe(*config, recipe, exact, error);
    if (!recorded) {
        error_prefix(error, "%s: cannot replay the recorded readouts; give your own: ", folder);
        return false;
    }
    config_unref(*config);
    *config = recorded;
    if (!exact) {
        log_line(EVENT_INFO, "the readouts or the schedule differ from the recording's, so its "
                             "reloads and commands are not replayed");
        return true;
    }
    steering->replay = replay_new(journal);
    if (manifest.live)
        steering->pipeline->job_schedule =
            (struct job_schedule){job_is_due, steering->replay->jobs};
    log_line(EVENT_INFO, "replaying the recorded readouts, reloads and commands");
    if (manifest.lost_frames)
        log_line(EVENT_WARNING,
                 "the recording lacks %" PRIu64 " frames, so from its first hole on, "
                 "the outputs will differ",
                 manifest.lost_frames);
    return true;
}

static void hold_for_next(struct steering *steering)
{
    struct replay *replay = steering->replay;
    const json_t *event;
    do
        event = json_array_get(replay->journal, ++replay->next);
    while (event && !is_kind(event, JOURNAL_RELOAD) && !is_kind(event, JOURNAL_COMMAND));
    pipeline_hold_at(steering->pipeline, event ? count_at(event, "frame") : COUNT_UNSET);
}

bool replay_start(struct steering *steering, struct error *error)
{
    if (!steering->replay)
        return true;
    hold_for_next(steering);
    return replay_prime(first_recipe(steering->replay->journal), steering->experiment, error);
}

bool replay_is_due(const struct steering *steering)
{
    const struct pipeline *pipeline = steering->pipeline;
    return steering->replay && !steering->replay->failed && pipeline->hold_at != COUNT_UNSET &&
           pipeline->held_at == pipeline->hold_at;
}

static json_t *repeat(struct steering *steering, const json_t *event, struct error *error)
{
    const json_t *recipe = json_object_get(event, "replay");
    const json_t *frames = json_object_get(recipe, "frames");
    if (json_object_get(recipe, "weights"))
        return steering_set_weights(steering, json_object_get(recipe, "weights"), "the recording",
                                    error);
    if (is_kind(event, JOURNAL_COMMAND))
        return steering_command(
            steering, text_at(event, "command") ?: "", text_at(event, "readout"),
            json_is_integer(frames) ? (uint64_t)json_integer_value(frames) : COUNT_UNSET, error);
    struct config *config = follow_recipe(steering->experiment->config, recipe, true, error);
    json_t *reply = config ? steering_change(steering, config, recipe, error) : NULL;
    config_unref(config);
    return reply;
}

void replay_advance(struct steering *steering)
{
    struct replay *replay = steering->replay;
    const json_t *event = json_array_get(replay->journal, replay->next);
    json_auto_t *reply = repeat(steering, event, &replay->error);
    if (reply) {
        hold_for_next(steering);
    } else if (!steering->pipeline->stopping) {
        replay->failed = true;
        error_prefix(&replay->error, "cannot replay frame %" PRIu64 ": ", count_at(event, "frame"));
        pipeline_stop(steering->pipeline);
    }
}

bool replay_close(struct replay *replay, struct error *error)
{
    if (!replay)
        return true;
    const bool failed = replay->failed;
    if (failed)
        *error = replay->error;
    json_decref(replay->journal);
    g_array_unref(replay->jobs);
    g_free(replay);
    return !failed;
}
