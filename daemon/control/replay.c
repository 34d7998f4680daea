#include "daemon/control/replay.h"

#include <inttypes.h>

#include "daemon/control/recipe.h"
#include "daemon/control/reload.h"
#include "daemon/log.h"
#include "drivers/recording/recording_source.h"
#include "proto/json.h"
#include "proto/readout_json.h"

struct replay {
    struct session *session;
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

static struct replay *replay_new(struct session *session, json_t *journal)
{
    struct replay *replay = g_new0(struct replay, 1);
    replay->session = session;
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

bool replay_open(struct replay **replay, struct session *session, struct config **config,
                 struct error *error)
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
    const bool exact = !recipe_is_overruled(*config, recipe);
    struct config *recorded = recipe_follow(*config, recipe, exact, error);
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
    *replay = replay_new(session, journal);
    if (manifest.live)
        session->pipeline->job_schedule = (struct job_schedule){job_is_due, (*replay)->jobs};
    log_line(EVENT_INFO, "replaying the recorded readouts, reloads and commands");
    if (manifest.lost_frames)
        log_line(EVENT_WARNING,
                 "the recording lacks %" PRIu64 " frames, so from its first hole on, "
                 "the outputs will differ",
                 manifest.lost_frames);
    return true;
}

static void hold_for_next(struct replay *replay)
{
    const json_t *event;
    do
        event = json_array_get(replay->journal, ++replay->next);
    while (event && !is_kind(event, JOURNAL_RELOAD) && !is_kind(event, JOURNAL_COMMAND));
    pipeline_hold_at(replay->session->pipeline, event ? count_at(event, "frame") : COUNT_UNSET);
}

bool replay_start(struct replay *replay, struct error *error)
{
    if (!replay)
        return true;
    hold_for_next(replay);
    return recipe_prime(first_recipe(replay->journal), replay->session->experiment, error);
}

bool replay_is_due(const struct replay *replay)
{
    if (!replay)
        return false;
    const struct pipeline *pipeline = replay->session->pipeline;
    return !replay->failed && pipeline->hold_at != COUNT_UNSET &&
           pipeline->held_at == pipeline->hold_at;
}

static json_t *repeat(struct session *session, const json_t *event, struct error *error)
{
    const json_t *recipe = json_object_get(event, "replay");
    const json_t *frames = json_object_get(recipe, "frames");
    if (json_object_get(recipe, "weights"))
        return session_set_weights(session, json_object_get(recipe, "weights"), "the recording",
                                   error);
    if (is_kind(event, JOURNAL_COMMAND))
        return session_command(
            session, text_at(event, "command") ?: "", text_at(event, "readout"),
            json_is_integer(frames) ? (uint64_t)json_integer_value(frames) : COUNT_UNSET, error);
    struct config *config = recipe_follow(session->experiment->config, recipe, true, error);
    json_t *reply =
        config ? reload_apply(session, &(struct checkpoints){0}, config, recipe, error) : NULL;
    config_unref(config);
    return reply;
}

void replay_advance(struct replay *replay)
{
    struct session *session = replay->session;
    const json_t *event = json_array_get(replay->journal, replay->next);
    json_auto_t *reply = repeat(session, event, &replay->error);
    if (reply) {
        hold_for_next(replay);
    } else if (!session->pipeline->stopping) {
        replay->failed = true;
        error_prefix(&replay->error, "cannot replay frame %" PRIu64 ": ", count_at(event, "frame"));
        pipeline_stop(session->pipeline);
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
