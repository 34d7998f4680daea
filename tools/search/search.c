#include "tools/search/search.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/inputs.h"
#include "daemon/engine/provenance.h"
#include "drivers/os/process.h"
#include "proto/json.h"

#define TERMINAL_INTERVAL (G_TIME_SPAN_SECOND / 5)
#define LOG_INTERVAL (5 * G_TIME_SPAN_SECOND)
#define FAILURES_SHOWN 3

static char *describe(const struct search_progress *progress, int64_t now)
{
    GString *line = g_string_new("");
    g_string_printf(line, "%zu/%zu evaluated", progress->done, progress->total);
    if (progress->failed)
        g_string_append_printf(line, ", %zu failed", progress->failed);
    if (progress->done > progress->resumed) {
        const double each = (double)(now - progress->started_at) / G_TIME_SPAN_SECOND /
                            (double)(progress->done - progress->resumed);
        const long left = (long)(each * (double)(progress->total - progress->done) + 0.5);
        g_string_append_printf(line, ", %ld:%02ld:%02ld left", left / 3600, left / 60 % 60,
                               left % 60);
    }
    if (*progress->note)
        g_string_append_printf(line, "; %s", progress->note);
    return g_string_free(line, false);
}

/* On standard error: a live line on a terminal, else one now and then. */
static void progress_show(struct search_progress *progress)
{
    const int64_t now = g_get_monotonic_time();
    if (now - progress->shown_at < TERMINAL_INTERVAL)
        return;
    const bool terminal = isatty(STDERR_FILENO);
    /* A log gets ever fewer lines, so that a night's search does not fill it. */
    if (!terminal &&
        now - progress->shown_at < MAX(LOG_INTERVAL, (now - progress->started_at) / 20))
        return;
    g_autofree char *line = describe(progress, now);
    fprintf(stderr, terminal ? "\r%.79s\033[K" : "%s\n", line);
    progress->shown_at = now;
    progress->on_screen = terminal;
}

void progress_clear(struct search_progress *progress)
{
    if (progress->on_screen)
        fputs("\r\033[K", stderr);
    progress->on_screen = false;
}

static bool check_outputs(const struct search *search, const struct config *config,
                          struct error *error)
{
    return inputs_check_output(config, search->csv_path, error) &&
           inputs_check_output(config, search->journal_path, error) &&
           (!search->yaml_path || inputs_check_output(config, search->yaml_path, error));
}

/* Gives the hash that the search knows for an item of inputs_json(), which is the first it met. */
static const json_t *first_hash(struct search *search, const char *key, const json_t *input)
{
    const json_t *path = json_object_get(input, "path");
    g_autofree char *name =
        json_is_string(path) ? g_strdup(json_string_value(path)) : candidate_value_text(path);
    if (!json_object_get(search->inputs, key))
        json_object_set_new(search->inputs, key, json_object());
    json_t *hashes = json_object_get(search->inputs, key);
    if (!json_object_get(hashes, name))
        json_object_set(hashes, name, json_object_get(input, "xxh128"));
    return json_object_get(hashes, name);
}

static bool check_unchanged(struct search *search, json_t *inputs, struct error *error)
{
    const char *key;
    json_t *input;
    json_object_foreach (inputs, key, input)
        if (!json_equal(first_hash(search, key, input), json_object_get(input, "xxh128")))
            return error_runtime(
                error,
                "%s changed during the search; put it back, or start afresh with --overwrite",
                text_at(input, "path") ?: key);
    return true;
}

bool search_admit(struct search *search, const struct config *config, struct error *error)
{
    json_auto_t *inputs = inputs_json(config);
    if (!check_outputs(search, config, error) || !check_unchanged(search, inputs, error))
        return false;
    if (search->settings->repeats == 1 || measures_anew(search) || source_traits(config).simulated)
        return true;
    error_input(error,
                "%s.repeats: no seed can repeat a measurement; remove this key, and for "
                "error bars sweep source.path over several measurements",
                search->name);
    return config_locate(config, error);
}

/* All that decides the results, and nothing that only says how many there are to be. Data counts by
 * its contents, so that a folder can be moved with its search. */
static json_t *identify(const struct search *search)
{
    const char *varied = search->evolve ? "keys" : "grid";
    json_t *identity = config_as_written(search->config), *value;
    const char *key, *path;
    void *next;
    json_object_foreach_safe (identity, next, key, value)
        if (config_is_operational(search->config, key))
            json_object_del(identity, key);
    json_object_del(json_object_get(identity, "source"), "endpoint"); /* a bench may move */
    json_object_del(identity, search->evolve ? "sweep" : "evolve");
    json_t *section = json_object_get(identity, search->name), *hash;
    json_object_del(section, search->evolve ? "generations" : "repeats");
    json_object_del(section, "final_repeats");
    /* The order of the keys counts too, which comparing objects would miss. */
    char *keys = json_dumps(json_object_get(section, varied), 0);
    json_object_set_new(section, varied, json_string(keys ?: ""));
    free(keys);
    json_object_set_new(identity, "evaluate", json_integer(search->evaluation));
    json_object_set_new(identity, "version", json_string(RESERVOIRD_VERSION));
    json_object_foreach (search->inputs, key, value) {
        g_autofree char *name = g_strconcat("data in ", key, NULL);
        json_object_set_new(identity, name, json_array());
        json_object_foreach (value, path, hash)
            json_array_append(json_object_get(identity, name), hash);
    }
    return identity;
}

/* What exists is replaced only if a journal shows it to be a search's. */
static bool check_vacant(const struct search *search, const char *path, struct error *error)
{
    struct stat file, journal;
    if (!path || stat(path, &file) != 0)
        return true;
    if (!S_ISREG(file.st_mode))
        return error_input(error, "%s: is not an ordinary file; give another --output", path);
    if (file.st_size > 0 && !search->overwrite &&
        (stat(search->journal_path, &journal) != 0 || journal.st_size == 0))
        return error_input(error, "%s: exists already; give another --output, or --overwrite",
                           path);
    return true;
}

bool search_begin(struct search *search, json_t *example, size_t evaluations, struct error *error)
{
    if (!check_outputs(search, search->config, error) ||
        !check_vacant(search, search->csv_path, error) ||
        !check_vacant(search, search->yaml_path, error) ||
        !check_vacant(search, search->journal_path, error))
        return false;
    json_auto_t *identity = identify(search);
    search->journal = journal_open(search->journal_path, identity, search->overwrite, error);
    search->progress.total = evaluations;
    search->progress.started_at = search->progress.shown_at = g_get_monotonic_time();
    if (!search->journal)
        return false;
    if (!search->evaluator->begin || search->evaluator->begin(search, example, error))
        return true;
    journal_close(search->journal, journal_is_empty(search->journal));
    search->journal = NULL;
    return false;
}

static char *entry_name(const struct search_stage *stage, size_t index)
{
    return g_strdup_printf("%s/%zu", stage->name, index);
}

json_t *search_result(const struct search *search, const struct search_stage *stage, size_t index)
{
    g_autofree char *name = entry_name(stage, index);
    return journal_get(search->journal, name);
}

static bool is_done(const struct search *search, const struct search_stage *stage, size_t index)
{
    g_autofree char *name = entry_name(stage, index);
    return journal_has(search->journal, name);
}

/* A job that cannot be kept stops the search, and the first such error stands. */
static void finish_job(struct search *search, const struct search_stage *stage, struct job *job,
                       struct error *failure)
{
    g_autofree char *name = entry_name(stage, job->index);
    json_auto_t *inputs = json_incref(json_object_get(job->result, "inputs"));
    json_object_del(job->result, "inputs");
    if (job->result && check_unchanged(search, inputs, &job->error) &&
        journal_put(search->journal, name, job->result, &job->error)) {
        search->progress.done++;
        if (result_error(job->result) && ++search->progress.failed <= FAILURES_SHOWN) {
            progress_clear(&search->progress);
            fprintf(stderr, "a candidate failed: %s\n", result_error(job->result));
        }
    } else if (!*search->stop) {
        *failure = job->error;
        *search->stop = true;
    }
    json_decref(job->candidate);
    json_decref(job->result);
    g_free(job);
}

bool search_evaluate(struct search *search, const struct search_stage *stage, struct error *error)
{
    struct search_progress *progress = &search->progress;
    size_t left = 0;
    for (size_t index = 0; index < stage->count; index++)
        left += !is_done(search, stage, index);
    progress->resumed += stage->count - left;
    progress->done += stage->count - left;

    struct error failure = {0};
    const size_t goal = progress->done + left;
    for (size_t next = 0, running = 0; running > 0 || (progress->done < goal && !*search->stop);) {
        for (; next < stage->count && !*search->stop && workers_have_room(search->workers);
             next++) {
            if (!is_done(search, stage, next)) {
                const struct job job = {next, stage->candidate(stage->context, next),
                                        stage->tuning};
                workers_start(search->workers, g_memdup2(&job, sizeof job));
                running++;
            }
        }
        struct job *job = workers_collect(search->workers);
        if (job) {
            finish_job(search, stage, job, &failure);
            running--;
        }
        progress_show(progress);
    }
    if (progress->done == goal)
        return true;
    return error_runtime(error, "%s after %zu of %zu evaluations; the same command resumes%s%s",
                         failure.kind ? "stopped" : "interrupted", progress->done, progress->total,
                         failure.kind ? ". The cause: " : "", failure.text);
}

void search_print_json(const struct search *search, json_t *result)
{
    json_object_set_new(result, "provenance", provenance_json(search->config));
    json_object_set(result, "inputs", search->inputs);
    process_print_json(result);
    json_decref(result);
}

bool search_refuse_repeats(const struct search *search, struct error *error)
{
    error_input(error,
                "%s.repeats: another seed changes nothing here, so repeats are copies and show no "
                "scatter; remove this key%s",
                search->name,
                config_given(search->config, "source.seed") ? ", or source.seed" : "");
    return config_locate(search->config, error);
}

bool search_give_up(struct search *search, const json_t *result, struct error *error)
{
    search->fruitless = true;
    error_set(error, (enum error_kind)count_at(result, "status"),
              "every candidate failed, as this one did: %s", result_error(result));
    return false;
}
