/* Blocks that a fit has read ahead, or must go through again. */
#pragma once

#include <glib.h>

#include "drivers/source.h"

/* All zeros is empty. */
struct kept {
    GQueue blocks;
    uint64_t bytes;  /* that their frames take */
    float *unpacked; /* room for any one's states */
    size_t room;
};

/* A copy of `from`, which `source` has just given, with its groups filled in. */
void kept_add(struct kept *kept, const struct block *from, const struct source *source);
void kept_clear(struct kept *kept);
/* The block at a link of `blocks`. Its states stay until the next call. */
struct block *kept_block(const struct kept *kept, const GList *link);
