/* YAML as a tree that remembers where each value came from, and its binding to structs as the
 * option tables say. Private to config/. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "config/option.h"

enum node_kind {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAPPING,
};

struct node {
    enum node_kind kind;
    char *key; /* in a mapping */
    char *text;
    bool quoted;
    GPtrArray *children;
    size_t line;
    size_t override; /* 0 for the file, else which override set it, from 1 */
};

struct node *node_new(enum node_kind kind, size_t line, size_t override);
struct node *node_copy(const struct node *node);
void node_free(struct node *node);

static inline size_t node_length(const struct node *node)
{
    return node && node->children ? node->children->len : 0;
}

static inline struct node *node_at(const struct node *node, size_t index)
{
    return node->children->pdata[index];
}

/* By key in a mapping, by index in a list. NULL if there is none, or if `node` is NULL. */
struct node *node_child(const struct node *node, const char *name);
/* The deepest node on a dotted path; `whole` says whether that is its end. */
const struct node *node_find(const struct node *root, const char *path, bool *whole);
/* Puts `value` at a dotted path, making mappings on the way. It owns `value` even if it fails. */
bool node_set(struct node *root, const char *path, struct node *value, struct error *error);

/* "key:" with nothing after it is blank. That, "null" and "~" are null. */
bool node_is_blank(const struct node *node);
bool node_is_null(const struct node *node);
/* With the types that a reader of YAML expects: numbers, true, false and null unless quoted. */
json_t *node_to_json(const struct node *node);

/* Parses one document. An empty one gives a blank. Errors begin with `name` and the line. */
struct node *node_parse(const char *text, size_t size, const char *name, size_t override,
                        struct error *error);

/* Both follow no locale, and allow 1_000. */
bool text_to_real(const char *text, double *value);
bool text_to_integer(const char *text, int64_t *value);

struct binding {
    const char *directory; /* that paths are relative to */
    GPtrArray *memory;     /* everything that the structs point to */
    GHashTable *specs;     /* dotted key -> struct option_spec */
    GHashTable *fields;    /* dotted key -> its place in the structs */
    json_t *left_out;      /* dotted key -> the defaults of a section that is off unless written */
    GPtrArray *keys;       /* those that hold a value, in order */
};

static inline void *binding_keep(struct binding *binding, void *memory)
{
    g_ptr_array_add(binding->memory, memory);
    return memory;
}

/* Each gives the resolved value, or NULL with an error. A NULL `node` was left out. */

/* The error starts with the full key at fault. The root's `path` is empty. */
json_t *bind_section(struct binding *binding, const struct option_table *table, const char *path,
                     const struct node *node, void *settings, struct error *error);
/* For an option that is no section. Without a node the field is unset, and the value null. */
json_t *bind_value(struct binding *binding, const struct option_spec *spec, const struct node *node,
                   void *field, struct error *error);

/* The nearest of `names` (ends with NULL) as `; did you mean "x"?`, or else all of them. */
char *suggest(const char *typed, const char *const *names);
/* "from 0 to 1", or NULL. Release both with g_free. */
char *describe_range(const struct option_spec *spec);
