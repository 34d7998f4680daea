#include "tools/search/search.h"

#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/inputs.h"
#include "daemon/engine/provenance.h"
#include "drivers/os/process.h"
#include "drivers/os/signals.h"
#include "proto/json.h"

#define TERMINAL_INTERVAL (G_TIME_SPAN_SECOND / 5)
#define LOG_INTERVAL (5 * G_TIME_SPAN_SECOND)
#define MAX_WORKERS 1024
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

static _Atomic bool *stop;

static char *without_extension(const char *path)
{
    static const char *const extensions[] = {".csv", ".yaml", ".yml", ".journal", NULL};
    const char *dot = strrchr(path, '.');
    return dot && g_strv_contains(extensions, dot) ? g_strndup(path, dot - path) : g_strdup(path);
}

static void name_files(struct search *search)
{
    const struct search_request *request = search->request;
    g_autofree char *file = g_path_get_basename(search->config->path);
    g_autofree char *experiment = without_extension(file);
    g_autofree char *stem = request->output ? without_extension(request->output)
                                            : g_strconcat(experiment, "-", search->name, NULL);
    const bool yml = request->output && g_str_has_suffix(request->output, ".yml");
    search->csv_path = g_strconcat(stem, ".csv", NULL);
    search->journal_path = g_strconcat(stem, ".journal", NULL);
    search->yaml_path = request->evolve ? g_strconcat(stem, yml ? ".yml" : ".yaml", NULL) : NULL;
}

static enum evaluation choose_evaluation(const struct search_request *request,
                                         const struct search_config *settings)
{
    if (settings->evaluate != EVALUATE_AUTO)
        return settings->evaluate;
    if (request->control.endpoint)
        return EVALUATE_DAEMON;
    return config_given(request->config, "fit") ? EVALUATE_FIT : EVALUATE_RUN;
}

static bool check_arguments(const struct search *search, const struct search_request *request,
                            const struct ranks *ranks, struct error *error)
{
    const bool daemon = search->evaluation == EVALUATE_DAEMON;
    if (request->workers < 0 || request->workers > MAX_WORKERS)
        return error_input(error, "--workers: must be from 1 to %d", MAX_WORKERS);
    if (daemon && (ranks->count > 1 || request->workers > 1))
        return error_input(error, "a daemon tries one candidate at a time; do without --workers "
                                  "and mpirun");
    if (!daemon && request->control.endpoint)
        return error_input(error,
                           "--control: %s.evaluate says not to use a daemon; remove one of "
                           "the two",
                           search->name);
    if (request->output && (g_str_equal(request->output, "-") ||
                            g_str_has_suffix(request->output, "/") || !*request->output))
        return error_input(error, "--output: expected a file's name, as in results/scan");
    return true;
}

static bool lead_search(struct search *search, const struct search_request *request,
                        const struct ranks *ranks, struct error *error)
{
    const bool single = ranks->count > 1 || search->evaluation == EVALUATE_DAEMON;
    const size_t cores = single ? 1 : g_get_num_processors();
    search->workers = workers_new(search->evaluator, ranks);
    bool ok = check_arguments(search, request, ranks, error) &&
              workers_add_threads(search->workers, (size_t)request->workers ?: cores, error) &&
              (request->evolve ? evolution_lead : grid_lead)(search, error);
    progress_clear(&search->progress);
    workers_free(search->workers);

    struct error ending;
    const struct evaluator_ops *ops = search->evaluator->ops;
    if (search->journal && ops->end && !ops->end(search->evaluator, search->journal, &ending)) {
        if (!ok)
            fprintf(stderr, "%s: %s\n", g_get_prgname(), error->text);
        *error = ending;
        ok = search->fruitless = false;
    }
    journal_close(search->journal, search->fruitless);
    return ok;
}

bool search_run(const struct search_request *request, struct error *error)
{
    const struct config *config = request->config;
    const struct search_config *settings =
        request->evolve ? &config->evolve.search : &config->sweep.search;
    struct ranks ranks;
    if (!ranks_join(&ranks, error))
        return false;
    stop = signals_stop_flag();
    struct search search = {
        .request = request,
        .config = config,
        .settings = settings,
        .name = request->evolve ? "evolve" : "sweep",
        .evaluation = choose_evaluation(request, settings),
        .inputs = json_object(),
    };
    name_files(&search);
    search.evaluator = search.evaluation == EVALUATE_DAEMON
                           ? daemon_evaluator_new(config, request->evolve, &request->control, stop)
                           : offline_evaluator_new(config, search.evaluation == EVALUATE_FIT, stop);
    bool ok = true;
    if (ranks.self == 0)
        ok = lead_search(&search, request, &ranks, error);
    else
        workers_serve(search.evaluator);
    json_decref(search.inputs);
    g_free(search.evaluator);
    g_free(search.csv_path);
    g_free(search.yaml_path);
    g_free(search.journal_path);
    ranks_leave(&ranks);
    return ok;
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

bool search_admit(struct search *search, struct config *config, struct error *error)
{
    json_auto_t *inputs = inputs_json(config);
    bool ok = check_outputs(search, config, error) && check_unchanged(search, inputs, error);
    if (ok && search->settings->repeats > 1 && search->evaluation != EVALUATE_DAEMON &&
        !source_traits(config).simulated) {
        ok = error_input(error,
                         "%s.repeats: no seed can repeat a measurement; remove this key, and for "
                         "error bars sweep source.path over several measurements",
                         search->name);
        config_locate(config, error);
    }
    config_unref(config);
    return ok;
}

/* All that decides the results, and nothing that only says how many there are to be. Data counts by
 * its contents, so that a folder can be moved with its search. */
static json_t *identify(const struct search *search)
{
    const bool evolving = search->request->evolve;
    json_t *identity = config_as_written(search->config), *value;
    const char *key, *path;
    void *next;
    json_object_foreach_safe (identity, next, key, value)
        if (config_is_operational(search->config, key))
            json_object_del(identity, key);
    json_object_del(identity, evolving ? "sweep" : "evolve");
    json_t *section = json_object_get(identity, search->name), *hash;
    json_object_del(section, evolving ? "generations" : "repeats");
    json_object_del(section, "final_repeats");
    /* The order of the keys counts too, which comparing objects would miss. */
    char *keys = json_dumps(json_object_get(section, evolving ? "keys" : "grid"), 0);
    json_object_set_new(section, evolving ? "keys" : "grid", json_string(keys ?: ""));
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
    if (file.st_size > 0 && !search->request->overwrite &&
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
    search->journal =
        journal_open(search->journal_path, identity, search->request->overwrite, error);
    search->progress.total = evaluations;
    search->progress.started_at = search->progress.shown_at = g_get_monotonic_time();
    const struct evaluator_ops *ops = search->evaluator->ops;
    if (!search->journal)
        return false;
    if (!ops->begin || ops->begin(search->evaluator, example, search->journal, error))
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
    } else if (!*stop) {
        *failure = job->error;
        *stop = true;
    }
    json_decref(job->candidate);
    json_decref(job->result);
    g_free(job);
}

static void start_job(struct search *search, const struct search_stage *stage, size_t index)
{
    struct job *job = g_new0(struct job, 1);
    job->index = index;
    job->tuning = stage->tuning;
    job->candidate = stage->candidate(stage->context, index);
    workers_start(search->workers, job);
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
    for (size_t next = 0, running = 0; running > 0 || (progress->done < goal && !*stop);) {
        for (; next < stage->count && !*stop && workers_have_room(search->workers); next++) {
            if (!is_done(search, stage, next)) {
                start_job(search, stage, next);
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
    error_runtime(error, "%s after %zu of %zu evaluations; the same command resumes%s%s",
                  failure.kind ? "stopped" : "interrupted", progress->done, progress->total,
                  failure.kind ? ". The cause: " : "", failure.text);
    return false;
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
    config_locate(search->config, error);
    return false;
}

bool search_give_up(struct search *search, const json_t *result, struct error *error)
{
    search->fruitless = true;
    error_set(error, (enum error_kind)count_at(result, "status"),
              "every candidate failed, as this one did: %s", result_error(result));
    return false;
}
