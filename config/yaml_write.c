#include <yaml.h>

#include "config/config.h"
#include "config/node.h"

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
