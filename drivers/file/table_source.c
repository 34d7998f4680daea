/* Opens the file and stream sources, and settles where their targets come from. */
#include "drivers/file/table_source.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/file/survey.h"
#include "drivers/file/task_open.h"
#include "drivers/stream/socket_table.h"
#include "drivers/tasks/derived_source.h"

#define SYMBOL_ROWS 256 /* of a stream, which show its levels */

static bool take_over(struct source *source, struct source *old, struct error *error)
{
    if (old->ops != source->ops)
        return error_input(error, "task.kind: with measured data, this change needs a restart");
    const struct reading unused = self_of(source)->reading;
    self_of(source)->reading = self_of(old)->reading;
    self_of(old)->reading = unused;
    return true;
}

static void table_source_close(struct source *source)
{
    struct reading *reading = &self_of(source)->reading;
    reader_free(reading->reader);
    task_free(self_of(source)->by_trial);
    free(reading->traces);
    free(self_of(source));
}

enum target_origin {
    FROM_COLUMNS,
    FROM_INPUT, /* shifted */
    FROM_TASK,
    FROM_FRAMER, /* which has the task */
};

static enum target_origin origin_of(const struct columns_config *columns,
                                    const struct config *config)
{
    const enum task_kind kind = config->task.settings.kind;
    if (config->drive.given)
        return FROM_FRAMER;
    if (!config->task.given || ((columns->target.count || columns->label) && kind != TASK_MEMORY &&
                                kind != TASK_PREDICTION))
        return FROM_COLUMNS;
    return columns->input.count || columns->target.count || columns->label ? FROM_INPUT : FROM_TASK;
}

static bool check_keys(const struct columns_config *columns, double rate,
                       const struct config *config, struct error *error)
{
    const enum target_origin origin = origin_of(columns, config);
    /* Saved weights may be applied to data with nothing to score them by. */
    const bool applies = config->run.schedule.train == 0 && config_readout(config, 0)->weights;
    const char *of_frames = columns->input.count    ? "input"
                            : columns->target.count ? "target"
                            : columns->label        ? "label"
                            : columns->group        ? "group"
                                                    : columns_test_key(columns);
    if (origin == FROM_FRAMER && of_frames)
        return error_input(error,
                           "source.%s: with a drive, the task supplies input and targets; "
                           "remove this key, or give it to the task",
                           of_frames);
    if (origin == FROM_FRAMER && !(rate > 0))
        return error_input(error, "source.rate: the framer needs the trace's samples a second");
    if (origin != FROM_FRAMER && columns->marker)
        return error_input(error, "source.marker: only a raw trace has one; add a drive section");
    if (origin == FROM_COLUMNS && columns->target.count == 0 && !columns->label && !applies)
        return error_input(
            error, "source.target: name the column to learn, or a label, or add a task section");
    return true;
}

/* Only files can be read twice. */
static bool check_stream_keys(const struct columns_config *columns, struct error *error)
{
    if (columns->label && !columns->classes.count)
        return error_input(
            error, "source.classes: a stream cannot be searched for its labels, so list them");
    return !(columns->group || columns_test_key(columns)) ||
           error_input(error, "source.%s: needs files, which can be read twice",
                       columns->group ? "group" : columns_test_key(columns));
}

static bool find_symbols(struct row_reader *reader, struct survey *survey, bool surveyed,
                         bool check_only, struct alphabet *symbols, struct error *error)
{
    const struct symbol_settings *settings = &reader->columns->alphabet;
    const bool any = settings->choice == SYMBOLS_TRUE;
    if (any && check_only && !reader->paths)
        return true;
    if (!surveyed && (any || (settings->choice == SYMBOLS_AUTO && reader->paths))) {
        struct row_run run;
        if (!reader_peek(reader, any ? SYMBOL_ROWS : 1, &run, error))
            return false;
        survey_count(survey, reader, &run);
    }
    if (symbols_settle(settings, &survey->symbols, symbols, error))
        return true;
    error_prefix(error, "source.");
    return false;
}

/* Such a file must match the source's. One that drove the experiment may be longer, or shorter. */
static bool only_answers(const struct task *task, const struct config *config)
{
    return task->inputs == 0 || (task->classes && !config->task.input.count);
}

/* A rare label or level may come late, so files then get a pass of their own. */
static bool needs_survey(const struct row_reader *reader, const struct task *task)
{
    const struct columns_config *columns = reader->columns;
    const bool narma = reader->config->task.settings.kind == TASK_NARMA && columns->input.count &&
                       !columns->input_range.count;
    const bool paired = task && reader->config->task.path &&
                        (reader->in_trials || only_answers(task, reader->config));
    return reader->repeatable &&
           (columns->label || columns->group || columns_test_key(columns) || narma || paired ||
            (columns->target.count && columns->alphabet.choice == SYMBOLS_TRUE));
}

static bool examine(struct table_source *self, bool check_only, struct error *error)
{
    struct row_reader *reader = self->reading.reader;
    struct findings *findings = &self->findings;
    struct frame_shape *shape = &findings->shape;
    *shape = (struct frame_shape){reader->maker->nodes, reader->roles.inputs.count,
                                  reader->roles.targets.count};
    if (reader->use == USE_TRACE)
        return true;
    const bool surveyed = needs_survey(reader, self->source.task);
    struct survey survey;
    if (!survey_begin(&survey, reader, error) ||
        (surveyed && !survey_files(&survey, reader, error)) ||
        !survey_settle(&survey, reader, shape, error))
        return false;
    *findings = (struct findings){*shape,
                                  survey.frames,
                                  survey.trials,
                                  survey.training_trials,
                                  {survey.input_min, survey.input_max}};
    self->reading.labels = survey.labels;
    return reader->roles.targets.count == 0 ||
           find_symbols(reader, &survey, surveyed, check_only, &shape->symbols, error);
}

static bool find_shape(struct table_source *self, const struct source_request *request,
                       struct error *error)
{
    const struct columns_config *columns = self->columns;
    const struct source *before =
        request->predecessor ? derived_source_unwrap(source_driver(request->predecessor)) : NULL;
    if (before && before->ops == self->source.ops)
        self->findings = self_of(before)->findings;
    else if (!self->reading.reader)
        self->findings.shape = (struct frame_shape){
            1,
            columns->input.count,
            columns->target.count + columns->classes.count,
            columns->alphabet.listed,
            .classes = columns->label
                           ? texts_intern(columns->classes.values, columns->classes.count)
                           : NULL,
            .trials = columns->trial || columns->table.blank_lines == BLANK_LINES_TRIAL};
    else if (!examine(self, request->check_only, error) ||
             !reader_has_levels(self->reading.reader, &self->findings.shape.levelled, error))
        return false;
    self->source.shape = self->findings.shape;
    return true;
}

/* A task's file has a row for each of the source's frames, or else for each of its trials. */
static bool pair_with_task(struct table_source *self, const struct config *config,
                           struct error *error)
{
    const struct findings *own = &self->findings;
    const struct task *task = self->source.task;
    struct frame_shape *shape = &self->source.shape;
    const bool counted = own->frames && task->length != COUNT_UNSET && task->length != own->frames;
    const bool by_trial =
        counted && own->shape.trials && !task->trials && task->length == own->trials;
    *shape = task_shape(task, own->shape.nodes);
    shape->groups = shape->groups ?: own->shape.groups;
    shape->trials |= own->shape.trials;
    shape->levelled = own->shape.levelled;
    shape->longest_trial = max_count(shape->longest_trial, own->shape.longest_trial);
    shape->test_from = own->shape.test_from ?: task->test_from;
    if (task->groups && own->shape.groups)
        return error_input(error,
                           "source.group: the task has groups too; name only one of the two");
    if (counted && !by_trial && only_answers(task, config))
        return error_input(
            error,
            "task.path: it has %" PRIu64 " rows, but the source has %" PRIu64 " frames, in %" PRIu64
            " trials; give a row for each frame, or for each trial%s",
            task->length, own->frames, max_count(own->trials, 1),
            task->inputs ? ", or name task.input if only a part of it was played" : "");
    if (task->test_from && (by_trial || own->shape.test_from) &&
        task->test_from != (by_trial ? own->training_trials : own->shape.test_from))
        return error_input(error, "task.test_path: the task and the source must both have one, and "
                                  "agree in how much comes before it");
    if (by_trial) {
        self->by_trial = g_steal_pointer(&self->source.task);
        shape->inputs = 0;
        shape->from_task = false;
    }
    return true;
}

/* A series may be its own state only if each readout is to tell a later value of it. */
static bool check_answer_hidden(const struct row_reader *reader, const struct config *config,
                                struct error *error)
{
    bool ahead = true;
    for (size_t i = 0; i < config->readouts.count; i++)
        ahead &= config_readout(config, i)->lag < 0;
    const struct selection *targets = &reader->roles.targets;
    for (size_t i = 0; !ahead && i < targets->count; i++)
        if (selection_has(&reader->roles.states, targets->indices[i]))
            return error_input(error,
                               "source.states: \"%s\" is a target, so the readout would be given "
                               "the answer; leave it out, or predict it with a negative lag",
                               reader->table->columns[targets->indices[i]].name);
    return true;
}

/* Times may show rows to be lost, and further files are not open yet. */
static uint64_t known_length(const struct row_reader *reader)
{
    const bool known = reader && reader->repeatable && !reader->roles.times.count &&
                       !reader->paths[reader->path_end];
    return known ? reader->table->length : 0;
}

#define MANY_ROWS 100

/* On its side, an array would have neighbours in time as the features, and might well score. A task
 * with an answer for each row settles that, unless it has so few that it may lie on its side too.
 */
static bool may_be_sideways(const struct row_reader *reader, const struct task *task)
{
    return reader->table->wide && !reader->in_trials &&
           !config_given(reader->config, "source.transpose") &&
           !(task && task->length == reader->table->length && task->length >= MANY_ROWS);
}

static bool prepare(struct table_source *self, const struct source_request *request,
                    struct error *error)
{
    const struct config *config = request->config;
    const enum target_origin origin = origin_of(self->columns, config);
    const struct row_reader *reader = self->reading.reader;
    if (origin == FROM_COLUMNS && asks_for_task(config))
        self->reading.warning = "source.target supplies the targets, so the task is not used";
    if (reader && (!check_answer_hidden(reader, config, error) ||
                   (origin == FROM_TASK && !table_check_first_row(reader->table, error))))
        return false;
    if (origin == FROM_TASK && !(self->source.task = task_open_targets(config, error)))
        return false;
    const bool doubted = reader && may_be_sideways(reader, self->source.task);
    if (doubted && !self->columns->states.count)
        return error_input(
            error,
            "source.transpose: %s has far more columns than rows; set this to true if "
            "time runs along each row, or to false if each row is a time step",
            reader->table->path);
    if (!find_shape(self, request, error))
        return false;
    if (reader && !doubted)
        g_clear_pointer(&reader->table->wide, g_free);
    self->source.length = self->findings.frames ?: known_length(reader);
    if (origin == FROM_FRAMER && reader)
        self->reading.traces = NEW_ARRAY(float, ((self->source.shape.nodes + 1) * SAMPLE_CAPACITY));
    return origin != FROM_TASK || pair_with_task(self, config, error);
}

static double find_rate(const struct table_source *self, const struct source_request *request)
{
    if (!isnan(self->columns->rate) || !request->config->drive.given)
        return isnan(self->columns->rate) ? 0 : self->columns->rate;
    if (self->reading.reader)
        return self->reading.reader->table->rate;
    return request->predecessor ? source_driver(request->predecessor)->sample_rate : 0;
}

/* It owns `table`, even if it fails. With neither that nor `paths`, it checks what it can, and can
 * only take over from request->predecessor. */
static struct source *table_source_open(struct table *table, struct texts paths,
                                        const struct columns_config *columns,
                                        const struct source_request *request, struct error *error)
{
    static const struct source_ops ops = {
        .read = table_read_frames,
        .read_samples = table_read_samples,
        .take_over = take_over,
        .close = table_source_close,
    };
    const enum target_origin origin = origin_of(columns, request->config);
    struct table_source *self = NEW(struct table_source);
    self->source = (struct source){.ops = &ops, .live = request->config->source.stream.live};
    self->columns = columns;
    const enum table_use use = origin == FROM_FRAMER ? USE_TRACE : USE_STATES;
    if (((table || paths.count) && !(self->reading.reader = reader_new(
                                         table, paths, request->config, columns, use, error))) ||
        !check_keys(columns, self->source.sample_rate = find_rate(self, request), request->config,
                    error) ||
        (!request->predecessor && !source_traits(request->config).repeatable &&
         !check_stream_keys(columns, error)) ||
        !prepare(self, request, error)) {
        source_close(&self->source);
        return NULL;
    }
    const struct reals range =
        columns->input_range.count
            ? columns->input_range
            : (struct reals){self->findings.frames ? 2 : 0, self->findings.input_range};
    return origin == FROM_INPUT ? derived_source_open_within(&self->source, range, request, error)
                                : &self->source;
}

/* They are left alone on a reload, and so is standard input if it is only being checked. */
static struct source *open_paths(struct texts paths, const struct columns_config *columns,
                                 const struct source_request *request, struct error *error)
{
    const bool standard_input = g_str_equal(paths.values[0], "-");
    if (request->predecessor || (request->check_only && standard_input))
        return table_source_open(NULL, (struct texts){0}, columns, request, error);
    /* Rather than wait for a producer only to refuse it. */
    if (standard_input && (!check_keys(columns, columns->rate, request->config, error) ||
                           !check_stream_keys(columns, error)))
        return NULL;
    return table_source_open(NULL, paths, columns, request, error);
}

struct source *file_source_open(const struct source_request *request, struct error *error)
{
    const struct file_config *file = &request->config->source.file;
    return open_paths(file->paths, &file->columns, request, error);
}

/* Neither a pipe nor a PULL socket drops anything when we are slow: the producer waits. So unless
 * the source is `live`, any loss happens in the producer, which can say so by numbering its rows.
 */
struct source *stream_source_open(const struct source_request *request, struct error *error)
{
    const struct stream_config *stream = &request->config->source.stream;
    if (!stream->endpoint || request->predecessor)
        return open_paths((struct texts){1, (const char *[]){"-"}}, &stream->columns, request,
                          error);
    struct table *table = socket_table_open(request->config, !request->check_only, error);
    return table ? table_source_open(table, (struct texts){0}, &stream->columns, request, error)
                 : NULL;
}
