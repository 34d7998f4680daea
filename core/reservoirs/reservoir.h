/* A simulated reservoir turns inputs into states. */
#pragma once

#include "core/block.h"
#include "core/owner.h"

struct reservoir;

struct reservoir_ops {
    /* Fills block->states from block->inputs. */
    void (*run)(struct reservoir *reservoir, struct block *block);
    /* Carries on from the state of `old`, which has the same ops and number of nodes. */
    void (*take_over)(struct reservoir *reservoir, const struct reservoir *old);
};

/* The first member of an owner (core/owner.h). */
struct reservoir {
    const struct reservoir_ops *ops;
    size_t nodes;
    struct network *network; /* optional: what it was made from, which its source frees */
};

static inline void reservoir_free(struct reservoir *reservoir)
{
    owner_free(reservoir);
}
