#include "tools/search/best_yaml.h"

#include <glib.h>

#include "tools/search/evaluator.h"
#include "tools/search/results_csv.h"

static char *folder_of(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return g_path_get_dirname(absolute);
}

/* A relative path would point somewhere else from another folder. */
static void anchor_paths(const struct config *config, const char *path, json_t *changes)
{
    g_autofree char *from = folder_of(config->path), *to = folder_of(path);
    if (g_str_equal(from, to))
        return;
    for (const char *const *key = config_keys(config); *key; key++)
        if (config_option(config, *key)->type == OPTION_PATH && config_given(config, *key))
            json_object_set(changes, *key, config_lookup(config, *key));
}

bool best_yaml_save(const struct config *config, json_t *candidate, const char *comment,
                    const char *path, struct error *error)
{
    json_auto_t *changes = json_copy(candidate);
    anchor_paths(config, path, changes);
    struct config *best = candidate_config(config, changes, error);
    if (!best)
        return false;
    json_auto_t *tree = config_as_written(best);
    config_unref(best);
    json_object_del(tree, "evolve");
    g_autofree char *yaml = config_tree_to_yaml(tree);
    g_autofree char *text = g_strconcat("# ", comment, "\n", yaml, NULL);
    return save_text(path, text, error);
}
