#include "config/config.h"

#include <errno.h>
#include <stdio.h>

#include "config/node.h"

static bool check_root(void *settings, struct error *error)
{
    struct config *config = settings;
    if (config->source.seed == COUNT_UNSET)
        config->source.seed = config->seed;
    if (config->readouts.count < 1 || config->readouts.count > MAX_READOUTS)
        return error_input(error, "readouts: there are %zu; give from 1 to %d",
                           config->readouts.count, MAX_READOUTS);
    if (config->publish.encrypt && !config->control.key)
        return error_input(error, "publish.encrypt: needs control.key and control.allowed_keys; "
                                  "`reservoir keygen` makes keys");
    return true;
}

#define SETTINGS struct config
const struct option_table config_options = {
    (const struct option_spec[]){
        {OPTION(COUNT, seed), "1", .reload = RELOAD_SOURCE,
         .help = "Seeds the task, the noise, and the mask or network."},
        {OPTION(SECTION, task), .table = &task_options,
         .help = "The input, and what should come out. A file may supply both instead."},
        {OPTION(SECTION, source), .required = true, .table = &source_options,
         .help = "Where the states come from. This is the only section that is required."},
        {OPTION(SECTION, drive), .table = &drive_options,
         .help = "With this section the source yields raw samples, which the framer cuts into "
                 "states."},
        {OPTION(SECTION, feedback), .table = &feedback_options,
         .help = "Sends a readout's output back into the experiment."},
        {OPTION(NAMED, readouts), "{main: {}}", .table = &readout_options,
         .help = "Readouts under names of your choice, side by side on the same states. A reload "
                 "may add and remove them."},
        {OPTION(SECTION, run), .table = &run_options, .help = "The schedule and the pace."},
        {OPTION(SECTION, publish), .table = &publish_options, .operational = true,
         .help = "The ZeroMQ publishers."},
        {OPTION(SECTION, control), .table = &control_options, .operational = true,
         .help = "The control socket, and where weights are kept."},
        {OPTION(SECTION, record), .table = &record_options, .operational = true,
         .help = "Recording to disk."},
        {OPTION(SECTION, realtime), .table = &realtime_options, .operational = true,
         .help = "Scheduling. Without the privilege, the daemon says so once and runs on."},
        {OPTION(SECTION, fit), .table = &fit_options, .help = "For `reservoir fit`."},
        {OPTION(SECTION, characterise), .table = &characterise_options,
         .help = "For `reservoir characterise`."},
        {OPTION(SECTION, sweep), .table = &sweep_options, .help = "For `reservoir sweep`."},
        {OPTION(SECTION, evolve), .table = &evolve_options, .help = "For `reservoir evolve`."},
        {0},
    },
    .check = check_root,
};

#define MAX_FILE_BYTES (1 << 20)
#define MAX_KEY_BYTES 256

struct loaded {
    struct config config;
    struct node *root;
    size_t override_count;
    struct binding binding;
};

static struct loaded *loaded_of(const struct config *config)
{
    return CONTAINER_OF(config, struct loaded, config);
}

static void clear_loaded(void *pointer)
{
    struct loaded *loaded = pointer;
    json_decref(loaded->config.resolved);
    json_decref(loaded->binding.left_out);
    node_free(loaded->root);
    g_hash_table_unref(loaded->binding.specs);
    g_hash_table_unref(loaded->binding.fields);
    g_ptr_array_unref(loaded->binding.keys);
    g_ptr_array_unref(loaded->binding.memory);
}

struct config *config_ref(const struct config *config)
{
    return &((struct loaded *)g_atomic_rc_box_acquire(loaded_of(config)))->config;
}

void config_unref(struct config *config)
{
    if (config)
        g_atomic_rc_box_release_full(loaded_of(config), clear_loaded);
}

/* Adding one readout by an override must not remove the default one. */
static bool spell_out_default(struct loaded *loaded, const char *key, struct error *error)
{
    for (const struct option_spec *spec = config_options.options; spec->name; spec++) {
        g_autofree char *inside = g_strconcat(spec->name, ".", NULL);
        if (spec->type == OPTION_NAMED && g_str_has_prefix(key, inside) &&
            !config_given(&loaded->config, spec->name))
            return node_set(loaded->root, spec->name,
                            node_parse(spec->fallback, strlen(spec->fallback), key, 0, error),
                            error);
    }
    return true;
}

static bool apply_override(struct loaded *loaded, const char *override, struct error *error)
{
    const char *equals = strchr(override, '=');
    g_autofree char *key = g_strstrip(g_strndup(override, equals ? equals - override : 0));
    if (!*key || strlen(key) > MAX_KEY_BYTES || !g_utf8_validate(key, -1, NULL))
        return error_input(error, "--set %.100s: expected KEY=VALUE, as in source.nodes=50",
                           override);
    g_autofree char *name = g_strconcat("--set ", key, NULL);
    if (!spell_out_default(loaded, key, error))
        return false;
    struct node *value =
        node_parse(equals + 1, strlen(equals + 1), name, ++loaded->override_count, error);
    if (!value)
        return false;
    if (!node_set(loaded->root, key, value, error)) {
        error_prefix(error, "%s: ", name);
        return false;
    }
    return true;
}

/* With links followed, so that ".." leads where it does in a shell. A pipe lies in no folder. */
static char *folder_of(const char *path)
{
    const bool piped =
        g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
    g_autofree char *folder = g_path_get_dirname(piped ? "." : path);
    char real[PATH_MAX];
    return g_canonicalize_filename(realpath(folder, real) ?: folder, NULL);
}

/* Takes over `root`. */
static struct config *build(struct node *root, size_t override_count, const char *path,
                            const char *const *overrides, struct error *error)
{
    struct loaded *loaded = g_atomic_rc_box_new0(struct loaded);
    config_auto_t *config = &loaded->config;
    struct binding *binding = &loaded->binding;
    loaded->root = root;
    loaded->override_count = override_count;
    binding->memory = g_ptr_array_new_with_free_func(g_free);
    binding->specs = g_hash_table_new(g_str_hash, g_str_equal);
    binding->fields = g_hash_table_new(g_str_hash, g_str_equal);
    binding->left_out = json_object();
    binding->keys = g_ptr_array_new_null_terminated(1, NULL, true);
    binding->directory = binding_keep(binding, folder_of(path));
    config->path = binding_keep(binding, g_strdup(path));

    for (; overrides && *overrides; overrides++)
        if (!apply_override(loaded, *overrides, error))
            return NULL;
    config->resolved = bind_section(binding, &config_options, "", root, config, error);
    if (config->resolved)
        return config_ref(config);
    config_locate(config, error);
    return NULL;
}

struct config *config_parse(const char *text, size_t size, const char *path,
                            const char *const *overrides, struct error *error)
{
    if (size > MAX_FILE_BYTES) {
        error_input(error,
                    "%s: larger than 1 MiB, so it is not a configuration; data files go "
                    "under source.path",
                    path);
        return NULL;
    }
    struct node *root = node_parse(text, size, path, 0, error);
    return root ? build(root, 0, path, overrides, error) : NULL;
}

struct config *config_load(const char *path, const char *const *overrides, struct error *error)
{
    char *text = g_malloc(MAX_FILE_BYTES + 1);
    FILE *file = fopen(path, "rbe");
    const size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    const bool failed = !file || ferror(file);
    if (failed)
        error_input(error, "%s: %s", path, g_strerror(errno));
    if (file)
        fclose(file);
    struct config *config = failed ? NULL : config_parse(text, size, path, overrides, error);
    g_free(text);
    return config;
}

struct config *config_derive(const struct config *config, const char *const *overrides,
                             struct error *error)
{
    const struct loaded *loaded = loaded_of(config);
    return build(node_copy(loaded->root), loaded->override_count, config->path, overrides, error);
}

json_t *config_lookup(const struct config *config, const char *key)
{
    g_auto(GStrv) names = g_strsplit(key, ".", 0);
    json_t *left_out = loaded_of(config)->binding.left_out;
    json_t *value = *names && json_object_get(left_out, *names) ? left_out : config->resolved;
    for (char **name = names; value && *name; name++) {
        guint64 index;
        if (json_is_array(value) &&
            g_ascii_string_to_unsigned(*name, 10, 0, G_MAXINT, &index, NULL))
            value = json_array_get(value, index);
        else
            value = json_object_get(value, *name);
    }
    return value;
}

const struct option_spec *config_option(const struct config *config, const char *key)
{
    GHashTable *specs = loaded_of(config)->binding.specs;
    g_autofree char *prefix = g_strdup(key);
    const struct option_spec *spec = g_hash_table_lookup(specs, prefix);
    for (char *dot; !spec && (dot = strrchr(prefix, '.'));) {
        *dot = '\0';
        spec = g_hash_table_lookup(specs, prefix);
        /* Of the options that a key can lie inside, only the values have no specs of their own. */
        if (spec && (spec->table || (spec->type != OPTION_ANY && !config_lookup(config, key))))
            return NULL;
    }
    return spec;
}

struct texts config_paths(const struct config *config, const char *key)
{
    const struct option_spec *spec = config_option(config, key);
    void *field = g_hash_table_lookup(loaded_of(config)->binding.fields, key);
    if (field && spec->type == OPTION_PATH && *(const char **)field)
        return (struct texts){1, field};
    return field && spec->type == OPTION_PATHS ? *(struct texts *)field : (struct texts){0};
}

bool config_is_operational(const struct config *config, const char *key)
{
    g_autofree char *section = g_strndup(key, strcspn(key, "."));
    const struct option_spec *spec = config_option(config, section);
    return spec && spec->operational;
}

const char *const *config_keys(const struct config *config)
{
    return (const char *const *)loaded_of(config)->binding.keys->pdata;
}

bool config_locate(const struct config *config, struct error *error)
{
    const struct node *root = loaded_of(config)->root;
    const char *colon = strstr(error->text, ": ");
    g_autofree char *key = g_strndup(error->text, colon ? colon - error->text : 0);
    bool whole;
    const struct node *node = node_find(root, key, &whole);
    g_autofree char *section = g_strndup(key, strcspn(key, "."));
    bool is_key = !config->resolved;
    for (const struct option_spec *spec = config_options.options; spec->name; spec++)
        is_key = is_key || g_str_equal(spec->name, section);
    if (!is_key || g_str_has_prefix(error->text, config->path))
        return false;
    if (node->override)
        error_prefix(error, "--set ");
    else
        error_prefix(error, "%s:%zu: ", config->path, node->line);
    return false;
}

bool config_differs(const struct config *a, const struct config *b, const char *key)
{
    const json_t *one = config_lookup(a, key), *other = config_lookup(b, key);
    return one != other && !json_equal(one, other);
}

bool config_key_in(const char *key, const char *const *sections)
{
    g_autofree char *section = g_strndup(key, strcspn(key, "."));
    return g_strv_contains(sections, section);
}

bool config_given(const struct config *config, const char *key)
{
    bool whole;
    const struct node *node = node_find(loaded_of(config)->root, key, &whole);
    return whole && !node_is_null(node);
}

json_t *config_as_written(const struct config *config)
{
    return node_to_json(loaded_of(config)->root);
}
