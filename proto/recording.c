#include "proto/recording.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

#include "core/simd/isa.h"
#include "proto/json.h"

#define FORMAT "reservoird-recording"
#define VERSION 1

void manifest_format(const struct manifest *manifest, char text[MANIFEST_SIZE])
{
    const struct frame_shape *shape = &manifest->shape;
    json_auto_t *json = json_pack(
        "{ss si ss ss so so so sb sb sb so so so sb}", "format", FORMAT, "version", VERSION,
        "reservoird", RESERVOIRD_VERSION, "instruction_set", isa_name(isa_current()), "nodes",
        json_count(shape->nodes), "inputs", json_count(shape->inputs), "targets",
        json_count(shape->targets), "symbols", shape->symbols.size > 0, "may_slip", shape->may_slip,
        "live", manifest->live, "first_frame", json_count(manifest->first_frame), "frames",
        json_count(manifest->frames), "lost_frames", json_count(manifest->lost_frames), "complete",
        manifest->complete);
    memset(text, ' ', MANIFEST_SIZE);
    json_dumpb(json, text, MANIFEST_SIZE, JSON_INDENT(1));
    text[MANIFEST_SIZE - 1] = '\n';
}

static bool manifest_parse(const char *text, size_t size, struct manifest *manifest,
                           struct error *error)
{
    json_error_t failure;
    json_auto_t *json = json_loadb(text, size, 0, &failure);
    const char *format = "";
    json_int_t version = 0, nodes, inputs, targets, first, frames, lost;
    int symbols, may_slip, live, complete;
    if (json_unpack(json, "{ss sI}", "format", &format, "version", &version) != 0 ||
        !g_str_equal(format, FORMAT))
        return error_input(error, "not the manifest of a recording");
    if (version != VERSION)
        return error_input(error, "format version %lld, but this release reads %d; upgrade it",
                           version, VERSION);
    if (json_unpack_ex(json, &failure, 0, "{sI sI sI sb sb sb sI sI sI sb}", "nodes", &nodes,
                       "inputs", &inputs, "targets", &targets, "symbols", &symbols, "may_slip",
                       &may_slip, "live", &live, "first_frame", &first, "frames", &frames,
                       "lost_frames", &lost, "complete", &complete) != 0)
        return error_input(error, "damaged: %s", failure.text);
    if (nodes < 1 || nodes > MAX_NODES || inputs < 0 || inputs > MAX_INPUTS || targets < 0 ||
        targets > MAX_TARGETS || first < 0 || frames < 0 || lost < 0)
        return error_input(error, "damaged: a count is out of range");
    *manifest = (struct manifest){
        {nodes, inputs, targets, symbols ? CHANNEL_ALPHABET : (struct alphabet){0}, may_slip},
        live,
        first,
        frames,
        lost,
        complete};
    return true;
}

bool recording_exists(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, RECORDING_MANIFEST, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

bool recording_read_manifest(const char *folder, struct manifest *manifest, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, RECORDING_MANIFEST, NULL);
    g_autoptr(GError) problem = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &problem);
    if (!file)
        return error_input(error, "%s", problem->message);
    const size_t size = MIN(g_mapped_file_get_length(file), (size_t)64 * MANIFEST_SIZE);
    if (manifest_parse(g_mapped_file_get_contents(file), size, manifest, error))
        return true;
    error_prefix(error, "%s: ", path);
    return false;
}

static bool is_journal_entry(const json_t *event)
{
    return json_object_get(event, "replay") || g_strcmp0(text_at(event, "kind"), JOURNAL_JOB) == 0;
}

json_t *recording_read_journal(const char *folder, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, RECORDING_EVENTS, NULL);
    FILE *file = fopen(path, "re");
    if (!file) {
        error_input(error, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    json_t *journal = json_array();
    char *line = NULL;
    size_t capacity = 0, number = 0;
    for (ssize_t size; journal && (size = getline(&line, &capacity, file)) > 0;) {
        number++;
        json_auto_t *event = json_loadb(line, (size_t)size, 0, NULL);
        if (json_is_integer(json_object_get(event, "frame"))) {
            if (is_journal_entry(event))
                json_array_append(journal, event);
        } else if (line[size - 1] == '\n') {
            error_input(error, "%s:%zu: damaged: this line is not an event", path, number);
            g_clear_pointer(&journal, json_decref);
        }
    }
    free(line);
    fclose(file);
    return journal;
}
