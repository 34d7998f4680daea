#include "config/node.h"

#include <math.h>
#include <yaml.h>

#include "config/config.h"

struct node *node_new(enum node_kind kind, size_t line, size_t override)
{
    struct node *node = g_new0(struct node, 1);
    *node = (struct node){.kind = kind, .line = line, .override = override};
    if (kind != NODE_SCALAR)
        node->children = g_ptr_array_new_with_free_func((GDestroyNotify)node_free);
    return node;
}

struct node *node_copy(const struct node *node)
{
    struct node *copy = node_new(node->kind, node->line, node->override);
    copy->key = g_strdup(node->key);
    copy->text = g_strdup(node->text);
    copy->quoted = node->quoted;
    for (size_t i = 0; i < node_length(node); i++)
        g_ptr_array_add(copy->children, node_copy(node_at(node, i)));
    return copy;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    if (node->children)
        g_ptr_array_unref(node->children);
    g_free(node->key);
    g_free(node->text);
    g_free(node);
}

struct node *node_child(const struct node *node, const char *name)
{
    if (node_length(node) == 0)
        return NULL;
    if (node->kind == NODE_LIST) {
        guint64 index;
        const bool found =
            g_ascii_string_to_unsigned(name, 10, 0, node_length(node) - 1, &index, NULL);
        return found ? node_at(node, index) : NULL;
    }
    for (size_t i = 0; i < node_length(node); i++)
        if (g_str_equal(node_at(node, i)->key, name))
            return node_at(node, i);
    return NULL;
}

const struct node *node_find(const struct node *root, const char *path, bool *whole)
{
    g_auto(GStrv) names = g_strsplit(path, ".", 0);
    char **name = names;
    for (const struct node *child; *name && (child = node_child(root, *name)); name++)
        root = child;
    *whole = !*name;
    return root;
}

/* Moves `from` into the place of `node`, which keeps its key. */
static void replace(struct node *node, struct node *from)
{
    struct node old = *node;
    *node = *from;
    node->key = old.key;
    old.key = from->key;
    *from = old;
    node_free(from);
}

static struct node *child_to_set(struct node *parent, const char *name, size_t override,
                                 struct error *error)
{
    if (node_is_null(parent))
        replace(parent, node_new(NODE_MAPPING, 0, override));
    struct node *child = node_child(parent, name);
    if (child)
        return child;
    if (parent->kind == NODE_MAPPING) {
        child = node_new(NODE_SCALAR, 0, override);
        child->key = g_strdup(name);
        child->text = g_strdup("");
        g_ptr_array_add(parent->children, child);
    } else if (parent->kind == NODE_LIST) {
        error_input(error, "the list has %zu items, numbered from 0, and none is \"%s\"",
                    node_length(parent), name);
    } else {
        error_input(error, "\"%s\" is inside something that holds a single value", name);
    }
    return child;
}

bool node_set(struct node *root, const char *path, struct node *value, struct error *error)
{
    g_auto(GStrv) names = g_strsplit(path, ".", 0);
    struct node *node = root;
    for (char **name = names; node && *name; name++)
        node = child_to_set(node, *name, value->override, error);
    if (!node) {
        node_free(value);
        return false;
    }
    replace(node, value);
    return true;
}

bool node_is_blank(const struct node *node)
{
    return node->kind == NODE_SCALAR && !node->quoted && !*node->text;
}

bool node_is_null(const struct node *node)
{
    return node->kind == NODE_SCALAR && !node->quoted &&
           (!*node->text || g_str_equal(node->text, "~") ||
            g_ascii_strcasecmp(node->text, "null") == 0);
}

static char *without_underscores(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "_", 0);
    return g_strstrip(g_strjoinv("", parts));
}

bool text_to_real(const char *text, double *value)
{
    g_autofree char *digits = without_underscores(text);
    char *end;
    *value = g_ascii_strtod(digits, &end);
    return *text != '_' && end != digits && !*end && isfinite(*value);
}

bool text_to_integer(const char *text, int64_t *value)
{
    g_autofree char *digits = without_underscores(text);
    if (*text != '_' && g_ascii_string_to_signed(digits, 10, -INT64_MAX, INT64_MAX, value, NULL))
        return true;
    double real;
    if (!text_to_real(text, &real) || real != floor(real) || fabs(real) >= 0x1p63)
        return false;
    *value = (int64_t)real;
    return true;
}

static json_t *scalar_to_json(const struct node *node)
{
    int64_t integer;
    double real;
    if (node->quoted)
        return json_string(node->text);
    if (node_is_null(node))
        return json_null();
    if (g_str_equal(node->text, "true") || g_str_equal(node->text, "false"))
        return json_boolean(*node->text == 't');
    if (!strpbrk(node->text, ".eE") && text_to_integer(node->text, &integer))
        return json_integer(integer);
    return text_to_real(node->text, &real) ? json_real(real) : json_string(node->text);
}

json_t *node_to_json(const struct node *node)
{
    if (node->kind == NODE_SCALAR)
        return scalar_to_json(node);
    json_t *json = node->kind == NODE_LIST ? json_array() : json_object();
    for (size_t i = 0; i < node_length(node); i++) {
        const struct node *child = node_at(node, i);
        if (node->kind == NODE_LIST)
            json_array_append_new(json, node_to_json(child));
        else
            json_object_set_new(json, child->key, node_to_json(child));
    }
    return json;
}

static int add_text(yaml_document_t *document, const char *text)
{
    const struct node plain = {.kind = NODE_SCALAR, .text = (char *)text};
    json_t *read_back = node_to_json(&plain);
    /* Other readers of YAML take these for booleans. */
    const char *const booleans[] = {"yes", "no", "on", "off", NULL};
    const bool quote = !json_is_string(read_back) || g_strv_contains(booleans, text);
    json_decref(read_back);
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    quote ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                          : YAML_ANY_SCALAR_STYLE);
}

static int add_literal(yaml_document_t *document, const json_t *value)
{
    char *json = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
    if (json_is_real(value) && g_ascii_strtod(json, NULL) != json_real_value(value)) {
        free(json);
        json = json_dumps(value, JSON_ENCODE_ANY);
    }
    g_autoptr(GString) text = g_string_new(json);
    free(json);
    /* YAML 1.1, which Python reads, wants 1.0e+20 for 1e20. */
    if (json_is_real(value) && !strstr(text->str, "e-"))
        g_string_replace(text, "e", "e+", 1);
    if (json_is_real(value) && !strchr(text->str, '.'))
        g_string_replace(text, "e", ".0e", 1);
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text->str, -1,
                                    YAML_PLAIN_SCALAR_STYLE);
}

static int add(yaml_document_t *document, const json_t *value)
{
    json_t *item;
    if (json_is_object(value)) {
        const int mapping = yaml_document_add_mapping(document, NULL, YAML_ANY_MAPPING_STYLE);
        const char *key;
        json_object_foreach ((json_t *)value, key, item) {
            const int key_node = add_text(document, key);
            yaml_document_append_mapping_pair(document, mapping, key_node, add(document, item));
        }
        return mapping;
    }
    if (json_is_array(value)) {
        const json_t *first = json_array_get(value, 0);
        const bool nested = json_is_array(first) || json_is_object(first);
        const int list = yaml_document_add_sequence(
            document, NULL, nested ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE);
        size_t index;
        json_array_foreach (value, index, item)
            yaml_document_append_sequence_item(document, list, add(document, item));
        return list;
    }
    return json_is_string(value) ? add_text(document, json_string_value(value))
                                 : add_literal(document, value);
}

static int append(void *text, unsigned char *bytes, size_t size)
{
    g_string_append_len(text, (const char *)bytes, (gssize)size);
    return 1;
}

char *config_tree_to_yaml(const json_t *tree)
{
    yaml_document_t document;
    yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1);
    add(&document, tree);

    GString *text = g_string_new("");
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append, text);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_dump(&emitter, &document); /* frees the document */
    yaml_emitter_delete(&emitter);
    return g_string_free(text, false);
}
