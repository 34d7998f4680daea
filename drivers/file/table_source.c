/* The file and stream sources, which turn the rows of a table into frames or, with a drive, into
 * samples. They differ only in their table. */
#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/file/reader.h"
#include "drivers/stream/socket_table.h"
#include "drivers/tasks/derived_source.h"

struct table_source {
    struct source source;
    struct row_reader *reader;
    struct clip clip;
};

static struct table_source *self_of(struct source *source)
{
    return CONTAINER_OF(source, struct table_source, source);
}

static enum source_result read_frames(struct source *source, struct block *block, size_t limit,
                                      struct error *error)
{
    return reader_frames(self_of(source)->reader, source, self_of(source)->clip, block, limit,
                         error);
}

static enum source_result read_samples(struct source *source, struct samples *samples,
                                       size_t wanted, struct error *error)
{
    return reader_samples(self_of(source)->reader, source, self_of(source)->clip, samples, wanted,
                          error);
}

static bool take_over(struct source *source, struct source *old, struct error *error)
{
    if (old->ops != source->ops)
        return error_input(error, "task.kind: with measured data, this change needs a restart");
    self_of(source)->reader = self_of(old)->reader;
    self_of(old)->reader = NULL;
    return true;
}

static void table_source_close(struct source *source)
{
    reader_free(self_of(source)->reader);
    free(self_of(source));
}

static struct clip clip_of(struct reals levels)
{
    if (levels.count == 0)
        return (struct clip){-INFINITY, INFINITY, false};
    const float high = (float)levels.values[levels.count - 1];
    return (struct clip){levels.count == 1 ? -high : (float)levels.values[0], high, true};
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
    if (!config->task.given ||
        (columns->target.count && kind != TASK_MEMORY && kind != TASK_PREDICTION))
        return FROM_COLUMNS;
    return columns->input.count || columns->target.count ? FROM_INPUT : FROM_TASK;
}

static bool check_keys(const struct columns_config *columns, enum target_origin origin,
                       struct error *error)
{
    if (origin == FROM_FRAMER && (columns->input.count || columns->target.count))
        return error_input(error,
                           "source.%s: with a drive, the task supplies input and targets; "
                           "remove this key",
                           columns->input.count ? "input" : "target");
    if (origin == FROM_FRAMER && isnan(columns->rate))
        return error_input(error, "source.rate: the framer needs the trace's samples a second");
    if (origin != FROM_FRAMER && columns->marker)
        return error_input(error, "source.marker: only a raw trace has one; add a drive section");
    if (origin == FROM_COLUMNS && columns->target.count == 0)
        return error_input(error, "source.target: name the column to learn, or add a task section");
    return true;
}

static bool find_shape(struct table_source *self, bool peek, const struct columns_config *columns,
                       const struct source_request *request, struct error *error)
{
    struct frame_shape *shape = &self->source.shape;
    if (request->predecessor) {
        *shape = derived_source_unwrap(request->predecessor)->shape;
        return true;
    }
    *shape = (struct frame_shape){1, columns->input.count, columns->target.count,
                                  columns->symbols == SYMBOLS_TRUE ? CHANNEL_ALPHABET
                                                                   : (struct alphabet){0}};
    if (!self->reader)
        return true;
    const struct roles *roles = &self->reader->roles;
    shape->nodes = roles->states.count;
    shape->inputs = roles->inputs.count;
    shape->targets = roles->targets.count;
    return !peek || shape->targets == 0 || columns->symbols != SYMBOLS_AUTO ||
           reader_peek_symbols(self->reader, &shape->symbols, error);
}

static bool add_task(struct source *source, const struct config *config, struct error *error)
{
    const struct task *task = source->task = task_open(config, error);
    if (task)
        source->shape = task_shape(task, source->shape.nodes);
    return task;
}

static bool prepare(struct table_source *self, struct table *table, bool peek,
                    const struct columns_config *columns, const struct source_request *request,
                    struct error *error)
{
    const enum target_origin origin = origin_of(columns, request->config);
    if (table && !(self->reader = reader_new(table, columns, origin == FROM_FRAMER, error)))
        return false;
    if (!check_keys(columns, origin, error))
        return false;
    if (table && origin == FROM_COLUMNS && request->config->task.given)
        self->reader->warning = "source.target supplies the targets, so the task is not used";
    return origin == FROM_FRAMER ||
           (find_shape(self, peek, columns, request, error) &&
            (origin != FROM_TASK || add_task(&self->source, request->config, error)));
}

/* It owns `table`, even if it fails. With NULL, it checks what it can without one, and can only
 * take over from request->predecessor. `peek` lets it read the first rows at once. */
static struct source *table_source_open(struct table *table, bool peek,
                                        const struct columns_config *config,
                                        const struct source_request *request, struct error *error)
{
    static const struct source_ops ops = {
        .read = read_frames,
        .read_samples = read_samples,
        .take_over = take_over,
        .close = table_source_close,
    };
    struct table_source *self = NEW(struct table_source);
    self->source =
        (struct source){.ops = &ops, .sample_rate = isnan(config->rate) ? 0 : config->rate};
    self->source.live = request->config->source.stream.live;
    self->clip = clip_of(config->clip);
    if (!prepare(self, table, peek, config, request, error)) {
        source_close(&self->source);
        return NULL;
    }
    if (origin_of(config, request->config) == FROM_INPUT)
        return derived_source_open(&self->source, request, error);
    return &self->source;
}

/* The path is left alone on a reload, or if it is "-" and only being checked. */
static struct source *table_source_open_path(const char *path, const struct columns_config *config,
                                             const struct source_request *request,
                                             struct error *error)
{
    const bool standard_input = strcmp(path, "-") == 0;
    if (request->predecessor || (request->check_only && standard_input))
        return table_source_open(NULL, false, config, request, error);
    /* Rather than wait for a producer only to refuse it. */
    if (standard_input && !check_keys(config, origin_of(config, request->config), error))
        return NULL;
    struct table *table = table_open(path, &config->table, error);
    if (!table && !standard_input)
        error_prefix(error, "source.path: ");
    return table ? table_source_open(table, true, config, request, error) : NULL;
}

struct source *file_source_open(const struct source_request *request, struct error *error)
{
    const struct file_config *file = &request->config->source.file;
    if (!g_file_test(file->path, G_FILE_TEST_IS_DIR))
        return table_source_open_path(file->path, &file->columns, request, error);
    error_input(error,
                "source.path: %s is a folder, but no recording; name a file, or the folder of "
                "one run inside record.path",
                file->path);
    return NULL;
}

/* Neither a pipe nor a PULL socket drops anything when we are slow: the producer waits. So unless
 * the source is `live`, any loss happens in the producer, which can say so by numbering its rows.
 */
struct source *stream_source_open(const struct source_request *request, struct error *error)
{
    const struct stream_config *stream = &request->config->source.stream;
    if (!stream->endpoint || request->predecessor)
        return table_source_open_path("-", &stream->columns, request, error);
    struct table *table = socket_table_open(stream, !request->check_only, error);
    return table ? table_source_open(table, false, &stream->columns, request, error) : NULL;
}
