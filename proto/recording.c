#include "proto/recording.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/simd/isa.h"
#include "proto/json.h"
#include "proto/readout_json.h"

#define FORMAT "reservoird-recording"
#define VERSION 2
#define MAX_MANIFEST_SIZE (1U << 20)

static const char *const target_kinds[] = {[TARGETS_OWN] = "own",
                                           [TARGETS_ESTIMATED] = "estimated",
                                           [TARGETS_PREDICTED] = "predicted",
                                           [TARGETS_RECALLED] = "recalled"};

char *manifest_format(const struct manifest *manifest)
{
    const struct frame_shape *shape = &manifest->shape;
    json_auto_t *json =
        json_pack("{ss si ss ss so so so so ss sb so sb sb}", "format", FORMAT, "version", VERSION,
                  "reservoird", RESERVOIRD_VERSION, "instruction_set", isa_name(isa_current()),
                  "nodes", json_count(shape->nodes), "inputs", json_count(shape->inputs), "targets",
                  json_count(shape->targets), "symbols", alphabet_to_json(&shape->symbols),
                  "target_kind", target_kinds[shape->target_kind], "from_task", shape->from_task,
                  "period", json_count(shape->period ?: COUNT_UNSET), "may_slip", shape->may_slip,
                  "live", manifest->live);
    json_object_set_new(json, "layer", json_boolean(shape->layer));
    json_object_update_new(json,
                           json_pack("{so sb so so}", "classes", texts_to_json(shape->classes),
                                     "trials", shape->trials, "longest_trial",
                                     json_count(shape->longest_trial ?: COUNT_UNSET), "test_from",
                                     json_count(shape->test_from ?: COUNT_UNSET)));
    char *fixed = json_dumps(json, JSON_INDENT(1) | JSON_REAL_PRECISION(9));
    char *text = g_strdup_printf("{\n \"first_frame\": %20" PRIu64 ",\n \"frames\": %20" PRIu64
                                 ",\n \"lost_frames\": %20" PRIu64 ",\n \"complete\": %5s,%s\n",
                                 manifest->first_frame, manifest->frames, manifest->lost_frames,
                                 manifest->complete ? "true" : "false", fixed + 1);
    free(fixed);
    return text;
}

static bool parse_targets(const json_t *json, struct frame_shape *shape)
{
    const json_t *levels = json_object_get(json, "symbols");
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const double level = json_number_or_nan(json_array_get(levels, i));
        if (!is_reading(level) || !alphabet_add(&shape->symbols, (float)level))
            return false;
    }
    shape->layer = is_true_at(json, "layer");
    const json_t *classes = json_object_get(json, "classes");
    shape->classes = classes_from_json(classes);
    if (json_is_array(classes) && (!shape->classes || shape->classes->count != shape->targets))
        return false;
    shape->trials = is_true_at(json, "trials");
    shape->longest_trial = count_at(json, "longest_trial");
    shape->test_from = count_at(json, "test_from");
    shape->from_task = is_true_at(json, "from_task");
    shape->period = count_at(json, "period");
    for (size_t kind = 0; kind < LENGTH_OF(target_kinds); kind++) {
        shape->target_kind = kind;
        if (g_strcmp0(text_at(json, "target_kind"), target_kinds[kind]) == 0)
            return shape->symbols.size != 1 && shape->period <= INT64_MAX;
    }
    return false;
}

static bool manifest_parse(const char *text, size_t size, struct manifest *manifest,
                           struct error *error)
{
    json_error_t failure;
    json_auto_t *json = json_loadb(text, size, 0, &failure);
    const char *format = "";
    json_int_t version = 0, nodes, inputs, targets, first, frames, lost;
    int may_slip, live, complete;
    if (json_unpack(json, "{ss sI}", "format", &format, "version", &version) != 0 ||
        !g_str_equal(format, FORMAT))
        return error_input(error, "not the manifest of a recording");
    if (version < 1 || version > VERSION)
        return error_input(error,
                           "format version %lld, but this release reads up to %d; upgrade it",
                           version, VERSION);
    if (json_unpack_ex(json, &failure, 0, "{sI sI sI sb sb sI sI sI sb}", "nodes", &nodes, "inputs",
                       &inputs, "targets", &targets, "may_slip", &may_slip, "live", &live,
                       "first_frame", &first, "frames", &frames, "lost_frames", &lost, "complete",
                       &complete) != 0)
        return error_input(error, "damaged: %s", failure.text);
    if (nodes < 1 || nodes > MAX_STATES || inputs < 0 || inputs > MAX_INPUTS || targets < 0 ||
        targets > MAX_TARGETS || first < 0 || frames < 0 || lost < 0)
        return error_input(error, "damaged: a count is out of range");
    *manifest = (struct manifest){{nodes, inputs, targets, .may_slip = may_slip},
                                  live,
                                  first,
                                  frames,
                                  lost,
                                  complete,
                                  (int)version};
    if (version == 1 && is_true_at(json, "symbols"))
        manifest->shape.symbols = CHANNEL_ALPHABET;
    return version == 1 || parse_targets(json, &manifest->shape) ||
           error_input(error, "damaged: symbols, classes, target_kind or period cannot be read");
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
    const size_t size = MIN(g_mapped_file_get_length(file), MAX_MANIFEST_SIZE);
    if (manifest_parse(g_mapped_file_get_contents(file), size, manifest, error))
        return true;
    error_prefix(error, "%s: ", path);
    return false;
}

static bool is_journal_entry(const json_t *event)
{
    static const char *const kinds[] = {JOURNAL_JOB, JOURNAL_LAG, JOURNAL_STOP, JOURNAL_END, NULL};
    return json_object_get(event, "replay") || g_strv_contains(kinds, text_at(event, "kind") ?: "");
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
        if (memchr(line, 0, (size_t)size)) /* where a power cut came before the data did */
            break;
        json_auto_t *event = json_loadb(line, (size_t)size, 0, NULL);
        if (json_is_integer(json_object_get(event, "frame"))) {
            if (is_journal_entry(event))
                json_array_append(journal, event);
        } else if (line[size - 1] == '\n' && *g_strstrip(line)) {
            error_input(error, "%s:%zu: damaged: this line is not an event", path, number);
            g_clear_pointer(&journal, json_decref);
        }
    }
    free(line);
    fclose(file);
    return journal;
}
