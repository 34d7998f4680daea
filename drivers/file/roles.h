/* Which columns of a table are states, input, targets and marker. */
#pragma once

#include "config/options/file.h"
#include "drivers/table/table.h"

struct roles {
    struct selection states, inputs, targets, marker;
    char *remark; /* what the user should know of the choice, or NULL */
    bool target_is_state;
};

/* With `raw`, `states` is the one column of the trace. An error starts with the key at fault. */
bool roles_assign(struct roles *roles, struct table *table, const struct columns_config *config,
                  bool raw, struct error *error);
void roles_clear(struct roles *roles);
