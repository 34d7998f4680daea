#include "daemon/record/comparison.h"

#include <glib.h>
#include <inttypes.h>

#include "proto/json.h"
#include "proto/npy.h"

/* One outputs-NAME.npy, or outputs-NAME.GENERATION.npy. */
struct recorded_outputs {
    char readout[NAME_SIZE];
    uint64_t generation;
    GMappedFile *file;
    struct npy_header header;
    uint64_t row; /* the next */
};

struct comparison {
    GArray *files; /* of struct recorded_outputs */
    uint64_t frames;
    char differing[NAME_SIZE]; /* the first readout that does, or empty */
    uint64_t differs_from;
    bool unrecorded; /* it has no file */
};

static struct recorded_outputs *file_at(const struct comparison *comparison, size_t index)
{
    return &g_array_index(comparison->files, struct recorded_outputs, index);
}

static void add_file(struct comparison *comparison, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_auto(GStrv) parts = g_strsplit(name + strlen("outputs-"), ".", 3);
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, false, NULL) : NULL;
    struct recorded_outputs outputs = {.generation = g_ascii_strtoull(parts[1], NULL, 10)};
    struct npy_header *header = &outputs.header;
    struct error damaged;
    if (!file ||
        !npy_header_parse(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), header,
                          &damaged) ||
        header->rows * header->columns * header->type.size >
            g_mapped_file_get_length(file) - header->size ||
        !dtype_is(header->type, 'f', sizeof(float)))
        return;
    g_strlcpy(outputs.readout, parts[0], sizeof outputs.readout);
    outputs.file = g_steal_pointer(&file);
    g_array_append_val(comparison->files, outputs);
}

struct comparison *comparison_open(const char *folder)
{
    struct comparison *comparison = g_new0(struct comparison, 1);
    comparison->files = g_array_new(false, false, sizeof(struct recorded_outputs));
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_pattern_match_simple("outputs-*.npy", name))
            add_file(comparison, folder, name);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    if (!comparison)
        return;
    for (size_t i = 0; i < comparison->files->len; i++)
        g_mapped_file_unref(file_at(comparison, i)->file);
    g_array_unref(comparison->files);
    g_free(comparison);
}

static struct recorded_outputs *latest_file(const struct comparison *comparison,
                                            const char *readout, uint64_t generation)
{
    struct recorded_outputs *latest = NULL;
    for (size_t i = 0; i < comparison->files->len; i++) {
        struct recorded_outputs *file = file_at(comparison, i);
        if (g_str_equal(file->readout, readout) && file->generation <= generation &&
            (!latest || file->generation > latest->generation))
            latest = file;
    }
    return latest;
}

/* How many of the rows agree. After a kill, the file may end a little before the states do. */
static size_t agreeing_rows(struct recorded_outputs *file, const struct readout_result *result,
                            size_t rows)
{
    const size_t size = result->columns * sizeof(float);
    const char *recorded = g_mapped_file_get_contents(file->file) + file->header.size;
    for (size_t row = 0; row < rows && file->row < file->header.rows; row++)
        if (file->header.columns != result->columns ||
            memcmp(recorded + file->row++ * size, result->outputs + row * result->columns, size) !=
                0)
            return row;
    return rows;
}

void comparison_add(struct comparison *comparison, const struct experiment *experiment,
                    const struct block *block)
{
    comparison->frames += block->count;
    for (size_t i = 0; i < experiment->config->readouts.count && !*comparison->differing; i++) {
        const struct lane *lane = experiment->lanes[i];
        struct recorded_outputs *file = latest_file(comparison, lane->name, experiment->generation);
        const size_t rows = file ? agreeing_rows(file, lane->result, block->count) : 0;
        if (rows < block->count) {
            memcpy(comparison->differing, lane->name, NAME_SIZE);
            comparison->differs_from = block->first + rows;
            comparison->unrecorded = !file;
        }
    }
}

static bool score_alike(const json_t *report, const json_t *recorded)
{
    static const char *const figures[] = {"train.frames", "train.errors", "train.nmse",
                                          "test.frames",  "test.errors",  "test.nmse"};
    bool alike = true;
    for (size_t i = 0; i < LENGTH_OF(figures); i++)
        alike &= json_equal(value_at(report, figures[i]) ?: json_null(),
                            value_at(recorded, figures[i]) ?: json_null());
    return alike;
}

char *comparison_verdict(const struct comparison *comparison, uint64_t recorded_frames,
                         const json_t *summary, const json_t *recorded_summary)
{
    if (comparison->unrecorded)
        return g_strdup_printf("the recorded outputs of readout %s are missing or damaged",
                               comparison->differing);
    if (*comparison->differing)
        return g_strdup_printf(
            "from frame %" PRIu64 " on, readout %s gives other outputs than were recorded; "
            "events were lost, or the task, the arrays, the release or the processor differ",
            comparison->differs_from, comparison->differing);
    if (comparison->frames < recorded_frames)
        return NULL;
    for (size_t i = 0; i < comparison->files->len; i++)
        if (file_at(comparison, i)->header.rows && !file_at(comparison, i)->row)
            return g_strdup_printf("the events lack the reload that built readout %s",
                                   file_at(comparison, i)->readout);
    const char *name;
    json_t *recorded;
    json_object_foreach (json_object_get(recorded_summary, "readouts"), name, recorded) {
        if (!score_alike(json_object_get(json_object_get(summary, "readouts"), name), recorded))
            return g_strdup_printf("readout %s scores otherwise than it did", name);
    }
    if (recorded_summary && !score_alike(json_object_get(summary, "baseline"),
                                         json_object_get(recorded_summary, "baseline")))
        return g_strdup("the baseline scores otherwise than it did");
    return NULL;
}
