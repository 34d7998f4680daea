/* A change to the running experiment. It is prepared off the real-time path, and then travels with
 * the blocks, so that source and readouts change at one frame. */
#pragma once

#include "daemon/record/track_set.h"

enum order_kind {
    ORDER_RELOAD,
    ORDER_COMMAND,
    ORDER_GET_WEIGHTS,
    ORDER_SET_WEIGHTS,
    ORDER_RECORD,
};

struct order {
    enum order_kind kind;

    struct experiment *successor; /* reload */
    bool new_training;            /* reload: run.train has changed */
    struct track_set *tracks;     /* reload, record: what to record on from now; may be NULL */

    bool chosen[MAX_LANES]; /* command */
    enum readout_command command;
    uint64_t frames;

    struct weights *weights[MAX_LANES]; /* get, set: NULL leaves that lane out */

    /* The outcome. */
    uint64_t frame; /* the first under the new state of things */
    bool failed;
    struct error error;
    _Atomic bool done;
};

/* The readouts' share of the order. */
REALTIME void order_apply(const struct order *order, const struct experiment *experiment);
void order_free_weights(struct order *order);
