#include "daemon/control/replay.h"

#include <inttypes.h>

#include "daemon/control/recipe.h"
#include "daemon/control/reload.h"
#include "daemon/log.h"
#include "daemon/record/comparison.h"
#include "drivers/recording/recording_source.h"
#include "proto/json.h"
#include "proto/readout_json.h"

struct replay {
    struct session *session;
    struct manifest manifest;
    json_t *journal; /* in the order in which things happened */
    size_t next;
    GArray *jobs; /* of struct job_mark, in the same order */
    size_t first_unused;
    struct comparison *comparison; /* NULL if the journal is not followed */
    char *inexact;                 /* why it cannot be exact, if that is known beforehand */
    bool failed;
    struct error error;
};

struct job_mark {
    uint64_t frame;
    const char *readout; /* empty for the baseline */
    bool used;           /* a readout may ask at one frame about one job after another */
};

static bool is_kind(const json_t *event, const char *kind)
{
    return g_strcmp0(text_at(event, "kind"), kind) == 0;
}

static bool job_is_due(void *context, const char *readout, uint64_t frame)
{
    struct replay *replay = context;
    struct job_mark *marks = (struct job_mark *)replay->jobs->data;
    while (replay->first_unused < replay->jobs->len && marks[replay->first_unused].used)
        replay->first_unused++;
    /* Each readout takes a whole block in turn, so only its own marks are in the order of frames.
     */
    for (size_t i = replay->first_unused; i < replay->jobs->len; i++)
        if (!marks[i].used && g_str_equal(marks[i].readout, readout))
            return marks[i].used = marks[i].frame <= frame;
    return replay->manifest.version == 1 && !*readout; /* which did not note the baseline's */
}

static void compare(void *context, const struct experiment *experiment, const struct block *block)
{
    comparison_add(((struct replay *)context)->comparison, experiment, block);
}

static void follow_journal(struct replay *replay, const char *folder)
{
    size_t index;
    json_t *event;
    json_array_foreach (replay->journal, index, event) {
        const struct job_mark mark = {count_at(event, "frame"), text_at(event, "readout") ?: ""};
        if (is_kind(event, JOURNAL_JOB) ||
            (replay->manifest.version == 1 && is_kind(event, JOURNAL_LAG)))
            g_array_append_val(replay->jobs, mark);
    }
    replay->comparison = comparison_open(folder);
    replay->session->pipeline->replay =
        (struct replay_hooks){replay->manifest.live ? job_is_due : NULL, compare, replay};
    log_line(EVENT_INFO, "replaying the recorded readouts, reloads and commands");
}

static const json_t *first_recipe(const json_t *journal)
{
    const json_t *first = json_array_get(journal, 0);
    return is_kind(first, JOURNAL_START) ? json_object_get(first, "replay") : NULL;
}

static const json_t *find_event(const struct replay *replay, const char *kind)
{
    for (size_t i = json_array_size(replay->journal); i-- > 0;)
        if (is_kind(json_array_get(replay->journal, i), kind))
            return json_array_get(replay->journal, i);
    return NULL;
}

static char *find_flaw(const struct replay *replay)
{
    if (replay->manifest.complete && !find_event(replay, JOURNAL_END) &&
        !find_event(replay, JOURNAL_STOP))
        return g_strdup(RECORDING_EVENTS " is cut short, so reloads and commands may be missing");
    if (!first_recipe(replay->journal))
        return g_strdup("the recording began in the middle of a run, so its readouts, reloads and "
                        "commands are not replayed");
    if (replay->manifest.lost_frames)
        return g_strdup_printf("the recording lacks %" PRIu64
                               " frames, so from its first hole on, the outputs differ",
                               replay->manifest.lost_frames);
    return NULL;
}

bool replay_open(struct replay **opened, struct session *session, struct config **config,
                 struct error *error)
{
    if (!source_traits(*config).recorded)
        return true;
    g_autofree char *folder = g_strdup((*config)->source.file.path);
    struct replay *replay = *opened = g_new0(struct replay, 1);
    replay->session = session;
    replay->jobs = g_array_new(false, false, sizeof(struct job_mark));
    if (!recording_read_manifest(folder, &replay->manifest, error) ||
        !(replay->journal = recording_read_journal(folder, error)))
        return false;
    replay->inexact = find_flaw(replay);
    const json_t *recipe = first_recipe(replay->journal);
    if (!recipe)
        return true;
    const bool overruled = recipe_is_overruled(*config, recipe);
    struct config *recorded = recipe_follow(*config, recipe, !overruled, error);
    if (!recorded) {
        error_prefix(error, "%s: cannot replay the recorded readouts; give your own: ", folder);
        return false;
    }
    config_unref(*config);
    *config = recorded;
    if (!overruled)
        follow_journal(replay, folder);
    else if (!replay->inexact)
        replay->inexact = g_strdup("the readouts or the schedule differ from the recording's, so "
                                   "its reloads and commands are not replayed");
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
    if (!replay || !replay->comparison)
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

static void give_verdict(struct replay *replay, json_t *summary)
{
    if (!replay->inexact)
        replay->inexact =
            comparison_verdict(replay->comparison, replay->manifest.frames, summary,
                               json_object_get(find_event(replay, JOURNAL_END), "summary"));
    const char *reason = replay->failed ? replay->error.text : replay->inexact;
    json_object_set_new(
        summary, "replay",
        json_pack("{sb so}", "exact", !reason, "reason", reason ? json_text(reason) : json_null()));
    if (replay->inexact)
        log_line(EVENT_WARNING, "this is no exact replay: %s", replay->inexact);
}

bool replay_close(struct replay *replay, json_t *summary, struct error *error)
{
    if (!replay)
        return true;
    if (summary)
        give_verdict(replay, summary);
    const bool failed = replay->failed;
    if (failed)
        *error = replay->error;
    comparison_free(replay->comparison);
    json_decref(replay->journal);
    g_array_unref(replay->jobs);
    g_free(replay->inexact);
    g_free(replay);
    return !failed;
}
