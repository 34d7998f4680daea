/* Reads nodes into structs, as the option tables say. Private to config/. */
#pragma once

#include "config/node.h"
#include "config/option.h"

struct binding {
    const char *directory; /* that paths are relative to */
    GPtrArray *memory;     /* everything that the structs point to */
    GHashTable *specs;     /* dotted key -> struct option_spec */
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
