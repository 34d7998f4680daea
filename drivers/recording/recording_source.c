#include "drivers/recording/recording_source.h"

#include <errno.h>
#include <float.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "drivers/tasks/derived_source.h"
#include "proto/json.h"
#include "proto/npy.h"
#include "proto/recording.h"

#define MAX_NESTING 8 /* of recordings of replays */

enum {
    NUMBERS,
    STATES,
    INPUTS,
    TARGETS,
    FLAGS,
    MEASURED,
    VARIATIONS,
    FILES
};

struct array_file {
    FILE *file; /* NULL if it has no columns */
    char *path;
    size_t row_bytes;
};

struct playback {
    struct array_file arrays[FILES];
    uint64_t rows_left, first_frame;
    uint64_t numbers[MAX_BLOCK_FRAMES]; /* of the rows that come next */
    size_t number_index, number_count;
    float *levels; /* or NULL */
    bool after_hole;
    bool begun[MAX_TARGETS];
};

struct recording_source {
    struct source source;
    struct playback *playback;
};

static struct recording_source *self_of(struct source *source)
{
    return CONTAINER_OF(source, struct recording_source, source);
}

static bool read_rows(struct array_file *array, void *out, size_t rows, struct error *error)
{
    return !array->file || fread(out, array->row_bytes, rows, array->file) == rows ||
           error_input(error, "%s: %s", array->path,
                       ferror(array->file) ? g_strerror(errno) : "the file has shrunk");
}

/* Version 1 took any targets for the channel's symbols if it was told to. */
static bool admit_symbols(struct playback *playback, struct block *block, struct error *error)
{
    const size_t width = block->shape.targets;
    for (size_t row = 0; block->shape.symbols.size && row < block->count; row++)
        for (size_t i = 0; block->flags[row] & FRAME_TARGET_KNOWN && i < width; i++)
            if (!symbol_admit(&block->shape.symbols, &playback->begun[i],
                              &block->targets[row * width + i]))
                return error_input(error,
                                   "%s: frame %" PRIu64
                                   ": %.9g is not one of the symbols; list the levels as "
                                   "source.symbols, or set that to false",
                                   playback->arrays[TARGETS].path, block->first + row,
                                   block->targets[row * width + i]);
    return true;
}

/* The rows came packed; spread them out from the last, so that none is overwritten. */
static void spread(const struct block *block, float *rows)
{
    const size_t nodes = block->shape.nodes;
    for (size_t row = block->count; row-- > 0;) {
        memmove(rows + row * block->stride, rows + row * nodes, nodes * sizeof *rows);
        memset(rows + row * block->stride + nodes, 0, (block->stride - nodes) * sizeof *rows);
    }
}

/* Where the states have been edited, they count. */
static void check_variations(struct block *block)
{
    for (size_t row = 0; row < block->count * block->stride; row += block->stride) {
        for (size_t i = 0; i < block->stride; i++) {
            const double state = block->states[row + i], variation = state - block->levels[i];
            if (!(fabs(block->variations[row + i] - variation) <=
                  FLT_EPSILON * (fabs(state) + fabs(variation))))
                block->variations[row + i] = (float)variation;
        }
    }
}

static bool read_frames(struct playback *playback, struct block *block, struct error *error)
{
    struct array_file *arrays = playback->arrays;
    if (!read_rows(&arrays[STATES], block->states, block->count, error) ||
        !read_rows(&arrays[INPUTS], block->inputs, block->count, error) ||
        !read_rows(&arrays[TARGETS], block->targets, block->count, error) ||
        !read_rows(&arrays[FLAGS], block->flags, block->count, error) ||
        !read_rows(&arrays[MEASURED], block->measured, block->count, error) ||
        !read_rows(&arrays[VARIATIONS], block->variations, block->count, error) ||
        !admit_symbols(playback, block, error))
        return false;
    spread(block, block->states);
    if ((block->levels = playback->levels)) {
        spread(block, block->variations);
        check_variations(block);
    }
    if (playback->after_hole)
        block->flags[0] |= FRAME_GAP;
    playback->after_hole = false;
    block_flag_invalid(block); /* the arrays may have been edited */
    return true;
}

static enum source_result recording_read(struct source *source, struct block *block, size_t limit,
                                         struct error *error)
{
    struct playback *playback = self_of(source)->playback;
    if (playback->number_index == playback->number_count) {
        playback->number_index = 0;
        playback->number_count = MIN(playback->rows_left, MAX_BLOCK_FRAMES);
        playback->rows_left -= playback->number_count;
        if (playback->number_count == 0)
            return SOURCE_END;
        if (!read_rows(&playback->arrays[NUMBERS], playback->numbers, playback->number_count,
                       error))
            return SOURCE_FAILED;
    }
    const uint64_t *numbers = playback->numbers + playback->number_index;
    const uint64_t expected = playback->first_frame + block->first;
    if (numbers[0] < expected || numbers[0] > INT64_MAX) {
        error_input(error, "%s: damaged: the frame numbers do not rise",
                    playback->arrays[NUMBERS].path);
        return SOURCE_FAILED;
    }
    if (numbers[0] > expected) {
        /* Apart from the frames after it, so that a replay can stop for what happened in between.
         */
        source->next_frame += numbers[0] - expected;
        playback->after_hole = true;
        return SOURCE_MORE;
    }
    limit = MIN(limit, playback->number_count - playback->number_index);
    while (block->count < limit && numbers[block->count] == expected + block->count)
        block->count++;
    playback->number_index += block->count;
    if (read_frames(playback, block, error))
        return SOURCE_MORE;
    block->count = 0;
    return SOURCE_FAILED;
}

static bool recording_take_over(struct source *source, struct source *old, struct error *error)
{
    (void)error;
    struct playback *fresh = self_of(source)->playback;
    self_of(source)->playback = self_of(old)->playback;
    self_of(old)->playback = fresh;
    return true;
}

static void recording_close(struct source *source)
{
    struct recording_source *self = self_of(source);
    for (size_t i = 0; i < FILES; i++) {
        if (self->playback->arrays[i].file)
            fclose(self->playback->arrays[i].file);
        g_free(self->playback->arrays[i].path);
    }
    free(self->playback->levels);
    free(self->playback);
    free(self);
}

/* Leaves the file at its first row, and lowers `rows` to what it declares. */
static bool open_array(struct array_file *array, struct dtype type, size_t columns, uint64_t *rows,
                       struct error *error)
{
    struct stat status;
    if (stat(array->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(array->file = fopen(array->path, "rbe")))
        return error_input(error, "missing, or not readable");
    g_autofree char *bytes = g_malloc(NPY_MAX_HEADER_SIZE);
    struct npy_header header;
    if (!npy_header_parse(bytes, fread(bytes, 1, NPY_MAX_HEADER_SIZE, array->file), &header, error))
        return false;
    if (!dtype_is(header.type, type.kind, type.size) || header.columns != columns ||
        (header.fortran_order && columns > 1))
        return error_input(error, "not the type or shape that %s describes", RECORDING_MANIFEST);
    array->row_bytes = columns * type.size;
    if (header.size + header.rows * array->row_bytes > (uint64_t)status.st_size)
        return error_input(error, "truncated: it is shorter than its header says");
    *rows = MIN(*rows, header.rows);
    return fseek(array->file, (long)header.size, SEEK_SET) == 0 ||
           error_input(error, "%s", g_strerror(errno));
}

/* Most recordings have none: no such file, or one with no rows. */
static bool read_levels(struct playback *playback, const char *folder, size_t nodes,
                        struct error *error)
{
    g_autofree char *path = g_strdup_printf("%s/" RECORDING_LEVELS ".npy", folder);
    struct array_file array = {.path = path};
    uint64_t rows = g_file_test(path, G_FILE_TEST_EXISTS);
    bool ok = !rows || open_array(&array, (struct dtype){'f', 4}, nodes, &rows, error);
    if (!ok)
        error_prefix(error, "%s: ", path);
    else if (rows)
        ok = read_rows(&array, playback->levels = NEW_ARRAY(float, row_stride(nodes)), 1, error);
    for (size_t i = 0; ok && rows && i < nodes; i++)
        ok = is_reading(playback->levels[i]) || error_input(error, "%s: damaged", path);
    if (array.file)
        fclose(array.file);
    return ok;
}

static bool open_arrays(struct playback *playback, const char *folder,
                        const struct manifest *manifest, struct error *error)
{
    const struct {
        const char *name;
        struct dtype type;
        size_t columns;
    } files[FILES] = {
        {RECORDING_FRAMES, {'u', 8}, 1},
        {"states", {'f', 4}, manifest->shape.nodes},
        {"inputs", {'f', 4}, manifest->shape.inputs},
        {"targets", {'f', 4}, manifest->shape.targets},
        {"flags", {'u', 1}, 1},
        {"measured", {'f', 4}, manifest->shape.layer},
        {RECORDING_VARIATIONS, {'f', 4}, playback->levels ? manifest->shape.nodes : 0},
    };
    playback->first_frame = manifest->first_frame;
    playback->rows_left = UINT64_MAX;
    for (size_t i = 0; i < FILES; i++) {
        struct array_file *array = &playback->arrays[i];
        array->path = g_strdup_printf("%s/%s.npy", folder, files[i].name);
        if (files[i].columns &&
            !open_array(array, files[i].type, files[i].columns, &playback->rows_left, error)) {
            error_prefix(error, "%s: ", array->path);
            return false;
        }
    }
    return playback->rows_left >= manifest->frames ||
           error_input(error, "%s: an array has fewer rows than %s says", folder,
                       RECORDING_MANIFEST);
}

/* The file that made a recording may have been edited and reloaded while that ran. */
static bool was_reloaded_with(const char *folder, const json_t *task)
{
    struct error unreadable;
    json_auto_t *journal = recording_read_journal(folder, &unreadable);
    size_t index;
    json_t *event;
    json_array_foreach (journal, index, event) {
        if (json_equal(task, value_at(event, "replay.task")))
            return true;
    }
    return false;
}

struct config *recording_config(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, RECORDING_CONFIG, NULL);
    struct error unreadable;
    return config_load(path, NULL, &unreadable);
}

static bool asks_for_another_task(const struct config *config)
{
    if (!asks_for_task(config))
        return false;
    config_auto_t *recorded = recording_config(config->source.file.path);
    return recorded && config_differs(config, recorded, "task") &&
           !was_reloaded_with(config->source.file.path, config_lookup(config, "task"));
}

/* Of a task that needs no file. */
static void ask_task(const struct config *config, struct frame_shape *shape)
{
    struct error unused;
    struct task *task = task_new(&config->task.settings, config->seed, &unused);
    if (task) {
        const struct frame_shape own = task_shape(task, shape->nodes);
        shape->target_kind = own.target_kind;
        shape->period = own.period;
    }
    task_free(task);
}

/* What version 1 left out follows from its configuration, whose files may be gone by now. */
static void complete_shape(const char *folder, struct frame_shape *shape, int depth)
{
    config_auto_t *config = recording_config(folder);
    if (!config)
        return;
    const struct task_settings *task = &config->task.settings;
    const bool own_targets =
        config->source.file.columns.target.count || config->source.stream.columns.target.count;
    const bool own_inputs =
        config->source.file.columns.input.count || config->source.stream.columns.input.count;
    const bool shifted =
        task->kind == TASK_MEMORY || (task->kind == TASK_PREDICTION && !config->task.path);
    if (source_traits(config).recorded && depth > 0 && !asks_for_another_task(config)) {
        complete_shape(config->source.file.path, shape, depth - 1);
    } else if (own_inputs || own_targets || source_traits(config).recorded) {
        if (shifted && !own_targets)
            shape->target_kind = task->kind == TASK_MEMORY ? TARGETS_RECALLED : TARGETS_PREDICTED;
    } else {
        shape->from_task = true;
        shape->period = task->period == COUNT_UNSET ? 0 : task->period;
        shape->target_kind = config->task.target.count ? TARGETS_OWN : TARGETS_PREDICTED;
        if (!config->task.path)
            ask_task(config, shape);
    }
    /* As in the run itself: a generator's input is its own, and a short run never comes round. */
    if ((config->feedback.given && config->feedback.input) || config->run.frames <= shape->period)
        shape->period = 0;
}

static bool check_keys(const struct file_config *file, struct error *error)
{
    const struct columns_config *columns = &file->columns;
    if (file->paths.count > 1)
        return error_input(error, "source.path: a recording cannot be one of several files");
    if (columns->states.count || columns->exclude.count || columns->input.count ||
        columns->target.count || columns->trial || columns->making.offset.count ||
        camera_key(&columns->making) || columns->label || columns->group ||
        columns->classes.count || columns_test_key(columns) || columns->file_name)
        return error_input(
            error,
            "source.path: a recording knows its own states, input, target and trials; remove "
            "those keys, or name its states.npy instead");
    return true;
}

static bool find_shape(const struct file_config *file, struct manifest *manifest,
                       struct error *error)
{
    struct frame_shape *shape = &manifest->shape;
    const struct symbol_settings *symbols = &file->columns.alphabet;
    if (manifest->version == 1)
        complete_shape(file->path, shape, MAX_NESTING);
    shape->from_task &= manifest->first_frame == 0; /* frames are numbered from 0 again */
    shape->test_from -= min_count(shape->test_from, manifest->first_frame);
    if (symbols->choice == SYMBOLS_FALSE || symbols->choice == SYMBOLS_LISTED)
        shape->symbols = symbols->listed;
    return symbols->choice != SYMBOLS_TRUE || shape->symbols.size ||
           error_input(error, "source.symbols: the recording knows no levels; list them");
}

struct source *recording_source_open(const struct source_request *request, struct error *error)
{
    static const struct source_ops ops = {
        .read = recording_read,
        .take_over = recording_take_over,
        .close = recording_close,
    };
    const struct file_config *file = &request->config->source.file;
    struct manifest manifest;
    if (!check_keys(file, error) || !recording_read_manifest(file->path, &manifest, error) ||
        !find_shape(file, &manifest, error))
        return NULL;
    const bool derived = asks_for_another_task(request->config);
    if (derived) {
        manifest.shape.targets = manifest.shape.symbols.size = 0;
        manifest.shape.classes = NULL;
    }
    struct recording_source *self = NEW(struct recording_source);
    self->source = (struct source){&ops, manifest.shape, .events = request->events};
    self->playback = NEW(struct playback);
    if (!read_levels(self->playback, file->path, manifest.shape.nodes, error) ||
        !open_arrays(self->playback, file->path, &manifest, error)) {
        recording_close(&self->source);
        return NULL;
    }
    self->source.shape.levelled = self->playback->levels;
    return derived ? derived_source_open(&self->source, request, error) : &self->source;
}
