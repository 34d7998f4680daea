#include "tools/characterise/characterise.h"

#include <glib.h>
#include <inttypes.h>

#include "core/ridge/ridge.h"
#include "daemon/engine/provenance.h"
#include "drivers/drivers.h"
#include "drivers/os/crew.h"
#include "drivers/recording/recording_source.h"
#include "drivers/tasks/derived_source.h"

#define USUAL_FRAMES 100000
#define CYCLE_SHARE 0.9     /* of a probe's run; the rest repeats its start */
#define SETTLING_SHARE 0.05 /* of it, in which a bench settles to the new input */
/* The analysis takes up to three times as much. */
#define MAX_RECORD_BYTES ((size_t)1 << 30)

/* Jobs that are left undone once `stop` is true. */

struct stoppable {
    struct jobs jobs;
    const struct jobs *crew;
    const _Atomic bool *stop;
    void (*job)(void *context, size_t index);
    void *context;
};

static void work(void *context, size_t index)
{
    const struct stoppable *self = context;
    if (!(self->stop && *self->stop))
        self->job(self->context, index);
}

static void run_jobs(const struct jobs *jobs, size_t count, void (*job)(void *, size_t),
                     void *context)
{
    struct stoppable self = *CONTAINER_OF(jobs, struct stoppable, jobs);
    self.job = job;
    self.context = context;
    jobs_run(self.crew, count, work, &self);
}

/* The user's experiment, changed so that it yields states and their inputs. */

static uint64_t frames_to_read(const struct config *config)
{
    if (config->characterise.frames != COUNT_UNSET)
        return config->characterise.frames;
    return source_traits(config).finite ? config->run.frames
                                        : MIN(config->run.frames, USUAL_FRAMES);
}

/* The probe takes the inputs and the range of the user's task, so that the reservoir works where it
 * would in that task, and an instrument is driven no harder. */
static char *probe_for(const struct config *config, struct error *error)
{
    struct task *task = asks_for_task(config) ? task_open(config, error) : NULL;
    if (asks_for_task(config) && !task) {
        config_locate(config, error);
        return NULL;
    }
    const uint64_t cycle =
        MIN(config->task.settings.period, (uint64_t)(CYCLE_SHARE * (double)frames_to_read(config)));
    char *override =
        g_strdup_printf("task={kind: probe, cycle: %" PRIu64 ", inputs: %zu, min: %.9g, max: %.9g}",
                        MAX(cycle, MIN_PROBE_CYCLE), task ? task->inputs : 1,
                        task ? task->input_min : -1.0, task ? task->input_max : 1.0);
    task_free(task);
    return override;
}

/* A table opens only with something to learn, so one with nothing gets the least of tasks. */
static bool lacks_targets(const struct config *config)
{
    const struct source_traits traits = source_traits(config);
    return !traits.plays_task && !traits.hardware && !traits.recorded && !traits.raw &&
           !asks_for_task(config) && !config_given(config, "source.target") &&
           !config_given(config, "source.label");
}

static struct config *prepare(const struct config *config, struct error *error)
{
    g_autoptr(GPtrArray) overrides = g_ptr_array_new_null_terminated(4, g_free, true);
    if (source_traits(config).plays_task) {
        if (config->task.settings.kind != TASK_PROBE) {
            char *probe = probe_for(config, error);
            if (!probe)
                return NULL;
            g_ptr_array_add(overrides, probe);
        }
        g_ptr_array_add(overrides, g_strdup("feedback=null"));
        g_ptr_array_add(overrides, g_strdup("run.train_trials=null")); /* a probe has no trials */
        if (config->drive.given && !config_given(config, "drive.burst"))
            g_ptr_array_add(overrides, g_strdup("drive.rest=null"));
        g_ptr_array_add(overrides, g_strdup_printf("run.frames=%" PRIu64, frames_to_read(config)));
    } else if (lacks_targets(config)) {
        g_ptr_array_add(overrides, g_strdup("task={kind: memory, delays: 1}"));
    }
    return config_derive(config, (const char *const *)overrides->pdata, error);
}

/* Reading. */

struct reading {
    struct findings *findings;
    struct frame_hash *hash;
    size_t frame_bytes;
};

static bool keep_block(void *context, const struct block *block)
{
    const struct reading *reading = context;
    struct record *record = &reading->findings->record;
    record_add(record, block);
    if (reading->hash)
        frame_hash_add(reading->hash, block);
    return record->count * reading->frame_bytes < MAX_RECORD_BYTES;
}

static bool read_record(struct findings *findings, struct experiment *experiment,
                        const struct config *users, const _Atomic bool *stop, struct error *error)
{
    const struct frame_shape *shape = &experiment->shape;
    if (shape->nodes > RIDGE_MAX_FEATURES)
        return error_input(error, "source: it has %zu nodes, and at most %d can be characterised",
                           shape->nodes, RIDGE_MAX_FEATURES);
    const bool input_is_made_up = lacks_targets(users) && !config_given(users, "source.input");
    struct record *record = &findings->record;
    *record = (struct record){shape->nodes, row_stride(shape->nodes),
                              input_is_made_up ? 0 : shape->inputs};
    struct reading reading = {findings, experiment->hash,
                              sizeof(float) * (record->stride + record->width * findings->degree)};
    experiment->end = frames_to_read(users);
    const enum source_result result =
        experiment_drain(experiment, keep_block, &reading, stop, &findings->progress, error);
    findings->cut_short = result == SOURCE_MORE;
    experiment_close_source(experiment); /* an instrument is left safe before the long sums */
    return result != SOURCE_FAILED;
}

/* Analysis. */

static bool explain_no_frames(const struct findings *findings, struct error *error)
{
    const struct choice *choice = findings->choice;
    g_autoptr(GString) clipped = g_string_new("");
    for (size_t node = 0; node < findings->record.nodes && clipped->len < 100; node++)
        if (findings->states->nodes[node].clipped > 0)
            g_string_append_printf(clipped, "%s%zu", clipped->len ? ", " : ", at nodes ", node);
    return error_input(
        error,
        "source: none of its %zu frames can be analysed: %zu are unusable (%zu clipped%s), %zu "
        "lack the %zu inputs before them, %zu repeat an input, and the rest are washout; mend the "
        "data, or lower characterise.delays or run.washout",
        findings->record.count, choice->unusable, choice->clipped, clipped->str,
        choice->without_history, choice->history, choice->repeated);
}

static struct choice_settings choice_for(const struct findings *findings,
                                         const struct config *config, uint64_t period,
                                         enum record_part part)
{
    const struct record *record = &findings->record;
    const struct capacity_settings *capacity = &config->characterise.capacity;
    const struct probe_settings *probe = findings->probe;
    const size_t settling =
        probe && record->count > probe->cycle ? (size_t)(SETTLING_SHARE * (double)probe->cycle) : 0;
    return (struct choice_settings){
        .washout = config->run.schedule.washout,
        .period = probe ? probe->cycle : period,
        .history = record->width ? capacity_history(capacity, record) : 0,
        .may_shorten = !capacity->delays.count,
        .streams = probe ? probe_streams_start(probe) : COUNT_UNSET,
        .ending = probe ? probe->ending : 0,
        .from = part == SECOND_HALF ? record->count / 2 : settling,
        .to = part == FIRST_HALF ? record->count / 2 : record->count,
    };
}

static bool analyse(struct findings *findings, const struct config *config, uint64_t period,
                    const struct characterise_request *request, struct error *error)
{
    crew_auto_t *threads = crew_new("characterise", request->threads);
    struct stoppable crew = {{run_jobs}, threads};
    const struct record *record = &findings->record;
    const struct choice_settings settings = choice_for(findings, config, period, request->part);
    const struct choice *choice = findings->choice = record_choose(record, &settings);
    findings->states = states_analyse(record, choice, &crew.jobs);
    if (choice->rows.count < 2)
        return explain_no_frames(findings, error);
    if (choice->after_ending.count > 1)
        findings->streams = states_stream_ranks(record, choice, &crew.jobs);
    if (!record->width)
        return true;
    findings->input = input_analyse(record, choice, findings->degree);
    const struct target_frames frames = {findings->input, &choice->rows, findings->states};
    crew.stop = request->stop; /* these are the long sums, and they bear being left undone */
    findings->capacity =
        capacity_measure(&config->characterise.capacity, &frames, choice->history, &crew.jobs);
    if (request->stop && *request->stop)
        return error_runtime(error, "interrupted");
    return findings->capacity->outcome != CAPACITY_TOO_MANY_TARGETS ||
           error_input(error,
                       "characterise.delays: these make more than %d polynomials; give shorter "
                       "ones for the higher degrees, as in [100, 30, 10]",
                       MAX_CAPACITY_TARGETS);
}

json_t *characterise(const struct config *config, const struct characterise_request *request,
                     struct error *error)
{
    isa_flush_denormals();
    config_auto_t *prepared = prepare(config, error);
    const struct experiment_host host = {.source_events = request->events};
    struct experiment *experiment = prepared ? experiment_open(prepared, &host, error) : NULL;
    if (!experiment)
        return NULL;
    struct provenance provenance;
    if (request->provenance)
        provenance_begin(&provenance, prepared);

    config_auto_t *played = experiment->traits.recorded ? recording_config(config->source.file.path)
                                                        : config_ref(prepared);
    const bool probed =
        played && played->task.settings.kind == TASK_PROBE && experiment->shape.from_task;
    struct findings findings = {.probe = probed ? &played->task.settings.probe : NULL,
                                .degree = config->characterise.capacity.degree};
    const uint64_t given = config->task.settings.period;
    const uint64_t period = experiment->shape.period ?: given == COUNT_UNSET ? 0 : given;
    json_t *result = NULL;
    if (read_record(&findings, experiment, config, request->stop, error) &&
        analyse(&findings, config, period, request, error))
        result = findings_json(&findings);
    else
        config_locate(config, error);
    if (request->provenance)
        json_object_set_new(result, "provenance", provenance_end(&provenance, experiment));

    owner_free(findings.capacity);
    owner_free(findings.input);
    owner_free(findings.states);
    owner_free(findings.choice);
    record_release(&findings.record);
    experiment_free(experiment);
    return result;
}
