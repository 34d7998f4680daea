/* YAML as a tree that remembers where each value came from. Private to config/. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "core/basics.h"
#include "core/error.h"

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
