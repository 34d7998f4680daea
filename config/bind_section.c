#include "config/node.h"
#include "core/event.h"

/* One option of a section, after includes and choices have been followed. */
struct bound_option {
    const struct option_spec *spec;
    void *field;
};

struct bound_table {
    const struct option_table *table;
    void *settings;
};

struct section {
    struct binding *binding;
    const char *path;
    const struct node *node;
    GArray *options; /* of struct bound_option */
    GArray *tables;  /* of struct bound_table: the tables whose checks are due, innermost first */
    struct error *error;
};

static char *join(const char *path, const char *name)
{
    return g_strconcat(path, *path ? "." : "", name, NULL);
}

static bool blame(const struct section *section, const char *name)
{
    g_autofree char *key = join(section->path, name);
    error_prefix(section->error, "%.200s: ", key);
    return false;
}

static bool is_section(const struct option_spec *spec)
{
    return spec->type == OPTION_SECTION || spec->type == OPTION_NAMED;
}

/* The node for an option, or NULL if it was left out or undone with null. */
static const struct node *written(const struct section *section, const struct option_spec *spec)
{
    const struct node *node = node_child(section->node, spec->name);
    return node && (spec->word || !node_is_null(node)) ? node : NULL;
}

/* A name becomes part of dotted keys, topics and file names. */
static bool check_name(const char *path, const char *name, struct error *error)
{
    bool good = *name && strlen(name) < NAME_SIZE;
    for (const char *c = name; good && *c; c++)
        good = !g_ascii_iscntrl(*c) && !strchr("./=", *c);
    return good || error_input(error,
                               "%s: the name \"%.100s\" must have 1 to %d bytes, and none "
                               "of . / =",
                               path, name, NAME_SIZE - 1);
}

static json_t *bind_sections(struct binding *binding, const struct option_spec *spec,
                             const char *path, const struct node *node, struct sections *field,
                             struct error *error)
{
    if (!node)
        return json_null();
    if (node->kind != NODE_MAPPING) {
        error_input(error, "%s: expected sections under names, as in \"main: {...}\"", path);
        return NULL;
    }
    const char **names = binding_keep(binding, g_new0(const char *, node_length(node) + 1));
    char *items = binding_keep(binding, g_malloc0_n(node_length(node), spec->table->size));
    *field = (struct sections){0, names, items};

    json_auto_t *resolved = json_object();
    for (size_t i = 0; i < node_length(node); i++) {
        const struct node *child = node_at(node, i);
        if (node_is_null(child) && !node_is_blank(child))
            continue;
        char *name = binding_keep(binding, g_strdup(child->key));
        g_autofree char *key = join(path, name);
        if (!check_name(path, name, error))
            return NULL;
        json_t *item = bind_section(binding, spec->table, key, child,
                                    items + field->count * spec->table->size, error);
        if (!item)
            return NULL;
        names[field->count++] = name;
        json_object_set_new(resolved, name, item);
    }
    return json_incref(resolved);
}

static json_t *bind_node(struct section *section, const struct bound_option *option,
                         const struct node *node)
{
    const struct option_spec *spec = option->spec;
    g_autofree char *key = join(section->path, spec->name);
    if (spec->type == OPTION_SECTION)
        return bind_section(section->binding, spec->table, key, node, option->field,
                            section->error);
    if (is_section(spec))
        return bind_sections(section->binding, spec, key, node, option->field, section->error);
    json_t *value = bind_value(section->binding, spec, node, option->field, section->error);
    if (!value)
        blame(section, spec->name);
    return value;
}

static json_t *bind_or_default(struct section *section, const struct bound_option *option)
{
    const struct option_spec *spec = option->spec;
    const struct node *node = node_child(section->node, spec->name);
    if (node && node_is_blank(node) && !is_section(spec) && spec->fallback) {
        error_input(section->error, "has no value; give one, or leave the key out");
        blame(section, spec->name);
        return NULL;
    }
    node = written(section, spec);
    if (!node && spec->required && section->node) {
        error_input(section->error, "is required");
        blame(section, spec->name);
        return NULL;
    }
    if (node || !spec->fallback)
        return bind_node(section, option, node);
    struct node *fallback =
        node_parse(spec->fallback, strlen(spec->fallback), spec->name, 0, section->error);
    json_t *value = fallback ? bind_node(section, option, fallback) : NULL;
    node_free(fallback);
    return value;
}

/* Lists the options that apply. That takes the value of each choice that brings options. */
static bool gather(struct section *section, const struct option_table *table, char *settings)
{
    for (const struct option_spec *spec = table->options; spec->name; spec++) {
        const struct bound_option option = {spec, settings + spec->offset};
        if (spec->type == OPTION_GIVEN) {
            *(bool *)option.field = section->node;
        } else if (spec->type == OPTION_INCLUDE) {
            if (!gather(section, spec->table, option.field))
                return false;
        } else {
            g_array_append_val(section->options, option);
        }
        if (spec->type != OPTION_CHOICE)
            continue;
        json_t *name = bind_or_default(section, &option);
        if (!name)
            return false;
        const struct option_choice *choice = &spec->choices[*(int *)option.field];
        const bool brings_options = !json_is_null(name) && choice->table;
        json_decref(name);
        if (brings_options && !gather(section, choice->table, settings + choice->offset))
            return false;
    }
    const struct bound_table bound = {table, settings};
    g_array_append_val(section->tables, bound);
    return true;
}

static const struct option_spec *spec_at(const struct section *section, size_t index)
{
    return g_array_index(section->options, struct bound_option, index).spec;
}

static bool table_has(const struct option_table *table, const char *name)
{
    for (const struct option_spec *spec = table->options; spec->name; spec++)
        if (spec->type == OPTION_INCLUDE ? table_has(spec->table, name)
                                         : g_str_equal(spec->name, name))
            return true;
    return false;
}

/* Passes only a key that was written for another kind or rule before an override changed that. */
static bool check_stranger(const struct section *section, const struct node *stranger)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, true);
    for (size_t i = 0; i < section->options->len; i++) {
        const struct option_spec *spec = spec_at(section, i);
        g_ptr_array_add(names, (char *)spec->name);
        for (const struct option_choice *other = spec->choices; other && other->name; other++) {
            if (!other->table || !table_has(other->table, stranger->key))
                continue;
            const struct node *choice = written(section, spec);
            if (node_is_null(stranger) || (choice && choice->override > stranger->override))
                return true;
            error_input(section->error, "unknown key for %s %s; it goes with \"%s: %s\"",
                        spec->name, choice ? choice->text : spec->fallback, spec->name,
                        other->name);
            return blame(section, stranger->key);
        }
    }
    g_autofree char *hint = suggest(stranger->key, (const char *const *)names->pdata);
    error_input(section->error, "unknown key%s",
                strchr(stranger->key, '.') ? "; in a file, nest the sections instead of using dots"
                                           : hint);
    return blame(section, stranger->key);
}

/* To YAML, {kind:ring} is one key. This comes first, since the real key then seems to be missing.
 */
static bool check_spaces(const struct section *section)
{
    for (size_t i = 0; i < node_length(section->node); i++) {
        const char *key = node_at(section->node, i)->key;
        if (strchr(key, ':')) {
            error_input(section->error, "put a space after the colon");
            return blame(section, key);
        }
    }
    return true;
}

static bool check_keys(const struct section *section)
{
    for (size_t i = 0; i < node_length(section->node); i++) {
        const struct node *child = node_at(section->node, i);
        bool known = false;
        for (size_t j = 0; !known && j < section->options->len; j++)
            known = g_str_equal(spec_at(section, j)->name, child->key);
        if (!known && !check_stranger(section, child))
            return false;
    }
    return true;
}

static const struct node *written_rival(const struct section *section,
                                        const struct option_spec *spec)
{
    for (size_t i = 0; i < section->options->len; i++) {
        const struct option_spec *other = spec_at(section, i);
        const bool rivals = g_strcmp0(spec->instead_of, other->name) == 0 ||
                            g_strcmp0(other->instead_of, spec->name) == 0;
        if (rivals && written(section, other))
            return written(section, other);
    }
    return NULL;
}

static json_t *bind_option(struct section *section, const struct bound_option *option)
{
    const struct node *own = written(section, option->spec);
    const struct node *rival = written_rival(section, option->spec);
    if (own && rival && own->override == rival->override) {
        error_input(section->error, "give either this or %s, not both", rival->key);
        blame(section, own->key);
        return NULL;
    }
    if (rival && (!own || rival->override > own->override))
        return bind_node(section, option, NULL);
    return bind_or_default(section, option);
}

static bool bind_options(struct section *section, json_t *resolved)
{
    for (size_t i = 0; i < section->options->len; i++) {
        const struct bound_option *option =
            &g_array_index(section->options, struct bound_option, i);
        json_t *value = bind_option(section, option);
        if (!value)
            return false;
        char *key = binding_keep(section->binding, join(section->path, option->spec->name));
        g_hash_table_insert(section->binding->specs, key, (void *)option->spec);
        g_hash_table_insert(section->binding->fields, key, option->field);
        if (!is_section(option->spec))
            g_ptr_array_add(section->binding->keys, key);
        if (!json_is_null(value))
            json_object_set_new(resolved, option->spec->name, value);
    }
    return true;
}

static bool run_checks(const struct section *section)
{
    for (size_t i = 0; section->node && i < section->tables->len; i++) {
        const struct bound_table *bound = &g_array_index(section->tables, struct bound_table, i);
        if (bound->table->check && !bound->table->check(bound->settings, section->error)) {
            error_prefix(section->error, "%s%s", section->path, *section->path ? "." : "");
            return false;
        }
    }
    return true;
}

/* Writing out the defaults of such a section would turn it on. */
static bool is_opt_in(const struct option_table *table)
{
    for (const struct option_spec *spec = table->options; spec->name; spec++)
        if (spec->type == OPTION_GIVEN || spec->required)
            return true;
    return false;
}

json_t *bind_section(struct binding *binding, const struct option_table *table, const char *path,
                     const struct node *node, void *settings, struct error *error)
{
    if (node && node->kind != NODE_MAPPING && !node_is_blank(node)) {
        error_input(error,
                    "%s: expected a section of \"key: value\" lines, with a space after "
                    "each colon",
                    *path ? path : "the file");
        return NULL;
    }
    g_autoptr(GArray) options = g_array_new(false, false, sizeof(struct bound_option));
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(struct bound_table));
    struct section section = {binding, path, node, options, tables, error};
    json_auto_t *resolved = json_object();
    if (!check_spaces(&section) || !gather(&section, table, settings) || !check_keys(&section) ||
        !bind_options(&section, resolved) || !run_checks(&section))
        return NULL;
    if (node || !is_opt_in(table))
        return json_incref(resolved);
    json_object_set(binding->left_out, path, resolved);
    return json_null();
}
