/* Which columns of a table are states, input, targets and so on. */
#pragma once

#include "config/options/file.h"
#include "drivers/states/camera.h"

struct roles {
    struct selection states, inputs, targets, marker, trial, label, group, times;
    struct bins bins; /* of the states' columns */
    char *remark;     /* what the user should know of the choice, or NULL */
};

/* What a table is read for. */
enum table_use {
    USE_STATES,
    USE_TRACE,   /* `states` are the photodiodes */
    USE_TASK,    /* there are no states, and the input is by default what is left */
    USE_TARGETS, /* the same, but there need be no input */
};

static inline bool is_for_task(enum table_use use)
{
    return use == USE_TASK || use == USE_TARGETS;
}

/* The section of the configuration that has the keys. */
static inline const char *use_section(enum table_use use)
{
    return is_for_task(use) ? "task" : "source";
}

/* An error starts with the key at fault, without its section. */
bool roles_assign(struct roles *roles, struct table *table, const struct columns_config *config,
                  enum table_use use, struct error *error);
/* Whether a later file has the first one's columns. */
bool roles_agree(const struct roles *roles, const struct table *table, const struct roles *first,
                 const struct table *first_table, struct error *error);
void roles_clear(struct roles *roles);
