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
    /* Goes back to the state that it was made in. */
    void (*rest)(struct reservoir *reservoir);
};

/* The first member of an owner (core/owner.h). */
struct reservoir {
    const struct reservoir_ops *ops;
    size_t nodes;
    struct network *network; /* optional: what it was made from, which its source frees */
};

/* Each trial starts from rest. */
REALTIME static inline void reservoir_run(struct reservoir *reservoir, struct block *block)
{
    /* Most blocks begin none, and describing a part costs as much as a small frame. */
    if (block->count && !(*block->flags & FRAME_TRIAL) &&
        trial_end(block->flags, 0, block->count) == block->count) {
        reservoir->ops->run(reservoir, block);
        return;
    }
    for (size_t row = 0, end; row < block->count; row = end) {
        end = trial_end(block->flags, row, block->count);
        struct block part = block_part(block, row, end - row);
        if (block->flags[row] & FRAME_TRIAL)
            reservoir->ops->rest(reservoir);
        reservoir->ops->run(reservoir, &part);
    }
}

static inline void reservoir_free(struct reservoir *reservoir)
{
    owner_free(reservoir);
}
