/* YAML text to nodes. It takes libyaml's events rather than its documents, which allow repeated
 * keys and cyclic aliases, and cost quadratic time when deeply nested. */
#include <yaml.h>

#include "config/node.h"

#define MAX_DEPTH 16
#define MAX_KEYS 1000
/* Counted with aliases expanded, so that a small file cannot make a huge tree. */
#define MAX_WEIGHT (16 << 20)
#define NODE_WEIGHT 64

struct yaml_reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text, *name;
    size_t size, override, weight;
    GHashTable *anchors; /* of finished nodes only, so an alias cannot be its own ancestor */
    GString *path;       /* the dotted key being read, with a dot in front */
    struct error *error;
};

static size_t line_of(const struct yaml_reader *reader)
{
    return reader->event.start_mark.line + 1;
}

static bool locate(const struct yaml_reader *reader, size_t line)
{
    if (reader->path->len)
        error_prefix(reader->error, "%.200s: ", reader->path->str + 1);
    if (reader->override)
        error_prefix(reader->error, "%s: ", reader->name);
    else
        error_prefix(reader->error, "%s:%zu: ", reader->name, line);
    return false;
}

#define refuse_at(reader, line, ...) \
    (error_input((reader)->error, __VA_ARGS__), locate(reader, line))
#define refuse(reader, ...) refuse_at(reader, line_of(reader), __VA_ARGS__)

static size_t line_at(const struct yaml_reader *reader, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < min_count(offset, reader->size); i++)
        line += reader->text[i] == '\n';
    return line;
}

static bool refuse_syntax(const struct yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    const size_t line = parser->problem_mark.line + 1;
    const char *no_break = memmem(reader->text, reader->size, "\u00a0", strlen("\u00a0"));
    if (parser->error == YAML_READER_ERROR)
        return refuse_at(reader, line_at(reader, parser->problem_offset),
                         "%s; save the file as plain UTF-8 text", parser->problem);
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        return refuse_at(reader, line, "YAML is indented with spaces, not tabs");
    if (no_break)
        return refuse_at(reader, line,
                         "not valid YAML: %s; line %zu has a no-break space, as text copied from a "
                         "page often does",
                         parser->problem, line_at(reader, (size_t)(no_break - reader->text)));
    if (parser->context)
        return refuse_at(reader, line, "not valid YAML: %s %s from line %zu", parser->problem,
                         parser->context, parser->context_mark.line + 1);
    return refuse_at(
        reader, line,
        "not valid YAML: %s; check the indentation, and quote any value with a colon in it",
        parser->problem);
}

static bool advance(struct yaml_reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || refuse_syntax(reader);
}

static bool admit(struct yaml_reader *reader, size_t text_length, size_t depth)
{
    reader->weight += NODE_WEIGHT + text_length;
    if (depth > MAX_DEPTH)
        return refuse(reader, "nested more than %d levels deep", MAX_DEPTH);
    return reader->weight <= MAX_WEIGHT || refuse(reader, "too many values, counting aliases");
}

static bool admit_tree(struct yaml_reader *reader, const struct node *node, size_t depth)
{
    bool ok = admit(reader, strlen(node->text ?: "") + strlen(node->key ?: ""), depth);
    for (size_t i = 0; ok && i < node_length(node); i++)
        ok = admit_tree(reader, node_at(node, i), depth + 1);
    return ok;
}

static struct node *read_alias(struct yaml_reader *reader, size_t depth)
{
    const char *anchor = (const char *)reader->event.data.alias.anchor;
    const struct node *original = g_hash_table_lookup(reader->anchors, anchor);
    if (!original) {
        refuse(reader, "*%s names no finished anchor; put a pattern in quotes: \"*%s\"", anchor,
               anchor);
        return NULL;
    }
    return admit_tree(reader, original, depth) ? node_copy(original) : NULL;
}

static bool read_scalar(struct yaml_reader *reader, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    node->text = g_strdup((const char *)event->data.scalar.value);
    node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    reader->weight += event->data.scalar.length;
    return strlen(node->text) == event->data.scalar.length ||
           refuse(reader, "holds a NUL character");
}

static struct node *read_node(struct yaml_reader *reader, size_t depth);

static bool read_list(struct yaml_reader *reader, struct node *list, size_t depth)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct node *item = read_node(reader, depth + 1);
        if (!item)
            break;
        g_ptr_array_add(list->children, item);
    }
    return false;
}

static bool read_entry(struct yaml_reader *reader, struct node *mapping, size_t depth)
{
    if (reader->event.type != YAML_SCALAR_EVENT)
        return refuse(reader, "a key must be plain text");
    if (node_length(mapping) == MAX_KEYS)
        return refuse(reader, "more than %d keys in one section", MAX_KEYS);
    const size_t line = line_of(reader), path_length = reader->path->len;
    g_autofree char *key = g_strdup((const char *)reader->event.data.scalar.value);
    g_string_append_printf(reader->path, ".%s", key);
    if (strlen(key) != reader->event.data.scalar.length)
        return refuse(reader, "holds a NUL character");
    const struct node *twin = node_child(mapping, key);
    if (twin)
        return refuse(reader, "repeated key; it is already on line %zu", twin->line);

    struct node *value = advance(reader) ? read_node(reader, depth + 1) : NULL;
    if (!value)
        return false;
    value->key = g_steal_pointer(&key);
    value->line = line;
    g_ptr_array_add(mapping->children, value);
    g_string_truncate(reader->path, path_length);
    return true;
}

/* "<<: *defaults" brings the keys that the mapping lacks. */
static bool merge(struct yaml_reader *reader, struct node *mapping)
{
    struct node *merged = node_child(mapping, "<<");
    if (!merged)
        return true;
    if (merged->kind != NODE_MAPPING)
        return refuse_at(reader, merged->line, "<< takes one mapping, as in \"<<: *defaults\"");
    for (size_t i = 0; i < node_length(merged); i++)
        if (!node_child(mapping, node_at(merged, i)->key))
            g_ptr_array_add(mapping->children, node_copy(node_at(merged, i)));
    g_ptr_array_remove(mapping->children, merged);
    return true;
}

static bool read_mapping(struct yaml_reader *reader, struct node *mapping, size_t depth)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merge(reader, mapping);
        if (!read_entry(reader, mapping, depth))
            break;
    }
    return false;
}

static struct node *read_node(struct yaml_reader *reader, size_t depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    const enum node_kind kind = event->type == YAML_SCALAR_EVENT           ? NODE_SCALAR
                                : event->type == YAML_SEQUENCE_START_EVENT ? NODE_LIST
                                                                           : NODE_MAPPING;
    g_autofree char *anchor =
        g_strdup((const char *)(kind == NODE_SCALAR ? event->data.scalar.anchor
                                : kind == NODE_LIST ? event->data.sequence_start.anchor
                                                    : event->data.mapping_start.anchor));
    struct node *node = node_new(kind, line_of(reader), reader->override);
    const bool ok = admit(reader, 0, depth) &&
                    (kind == NODE_SCALAR ? read_scalar(reader, node)
                     : kind == NODE_LIST ? read_list(reader, node, depth)
                                         : read_mapping(reader, node, depth)) &&
                    (!anchor || admit_tree(reader, node, depth));
    if (!ok) {
        node_free(node);
        return NULL;
    }
    if (anchor)
        g_hash_table_replace(reader->anchors, g_steal_pointer(&anchor), node_copy(node));
    return node;
}

/* Leaves `root` at the only document that holds anything: a stray "---" does no harm. */
static bool read_documents(struct yaml_reader *reader, struct node **root)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const size_t line = line_of(reader);
        struct node *document = advance(reader) ? read_node(reader, 0) : NULL;
        if (!document)
            break;
        if (node_is_blank(*root)) {
            node_free(*root);
            *root = document;
            continue;
        }
        const bool blank = node_is_blank(document);
        node_free(document);
        if (!blank)
            return refuse_at(reader, line,
                             "a second document; remove the \"---\" or split the file");
    }
    return false;
}

struct node *node_parse(const char *text, size_t size, const char *name, size_t override,
                        struct error *error)
{
    g_autoptr(GHashTable) anchors =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)node_free);
    g_autoptr(GString) path = g_string_new("");
    struct yaml_reader reader = {.text = text,
                                 .name = name,
                                 .size = size,
                                 .override = override,
                                 .anchors = anchors,
                                 .path = path,
                                 .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);

    struct node *root = node_new(NODE_SCALAR, 1, override);
    root->text = g_strdup("");
    if (!read_documents(&reader, &root))
        g_clear_pointer(&root, node_free);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}
