/* Which columns of a table are states, input, targets and so on. */
#pragma once

#include "config/options/file.h"
#include "drivers/table/table.h"

struct roles {
    struct selection states, inputs, targets, marker, trial, times;
    char *remark; /* what the user should know of the choice, or NULL */
};

/* With `raw`, `states` are the photodiodes. An error starts with the key at fault. */
bool roles_assign(struct roles *roles, struct table *table, const struct columns_config *config,
                  bool raw, struct error *error);
/* Whether a later file has the first one's columns. */
bool roles_agree(const struct roles *roles, const struct table *table, const struct roles *first,
                 const struct table *first_table, struct error *error);
void roles_clear(struct roles *roles);

static inline double state_offset(const struct columns_config *config, size_t index)
{
    const struct reals offsets = config->offset;
    return offsets.count ? offsets.values[offsets.count > 1 ? index : 0] : 0;
}
