/* A network as a reservoir, frame by frame. */
#include <stdlib.h>

#include "core/memory.h"
#include "core/reservoirs/network_simd.h"

struct stepper {
    struct reservoir reservoir;
    const struct network_kernels *kernels;
    struct wiring wiring;
    struct activity activity;
};

struct activity activity_new(const struct wiring *wiring, size_t lanes)
{
    return (struct activity){
        .cells = NEW_ARRAY(float, (lanes * (wiring->mask + 1))),
        .sums = NEW_ARRAY(float, (lanes * wiring->slots)),
        .states = NEW_ARRAY(float, (lanes * wiring->slots)),
    };
}

void activity_release(struct activity *activity)
{
    free(activity->cells);
    free(activity->sums);
    free(activity->states);
}

static struct stepper *stepper_of(const struct reservoir *reservoir)
{
    return CONTAINER_OF(reservoir, struct stepper, reservoir);
}

static void stepper_run(struct reservoir *reservoir, struct block *block)
{
    struct stepper *stepper = stepper_of(reservoir);
    for (size_t row = 0; row < block->count; row++)
        stepper->kernels->step(&stepper->wiring, &stepper->activity,
                               block->inputs + row * block->shape.inputs,
                               block->states + row * block->stride);
}

/* The neurons may have moved, and with them the slots and the length of the ring. */
static void stepper_take_over(struct reservoir *reservoir, const struct reservoir *old)
{
    const struct stepper *from = stepper_of(old);
    const struct wiring *wiring = &stepper_of(reservoir)->wiring;
    struct activity *activity = &stepper_of(reservoir)->activity;
    const uint32_t now = activity->now = from->activity.now;
    for (uint32_t back = 1; back <= min_count(wiring->mask, from->wiring.mask) + 1; back++)
        activity->cells[(now - back) & wiring->mask] =
            from->activity.cells[(now - back) & from->wiring.mask];
    for (size_t slot = 0; slot < wiring->nodes; slot++)
        activity->states[slot] =
            activity->cells[(now - wiring->width + wiring->node_in[slot]) & wiring->mask];
}

static void stepper_free(struct reservoir *reservoir)
{
    struct stepper *stepper = stepper_of(reservoir);
    wiring_release(&stepper->wiring);
    activity_release(&stepper->activity);
    free(stepper);
}

struct reservoir *network_reservoir_new(const struct network *network)
{
    static const struct reservoir_ops ops = {stepper_run, stepper_take_over, stepper_free};
    struct stepper *stepper = NEW(struct stepper);
    stepper->reservoir = (struct reservoir){&ops, network->nodes};
    stepper->kernels = SIMD_PICK(network_kernels);
    stepper->wiring = wiring_for_steps(network);
    stepper->activity = activity_new(&stepper->wiring, 1);
    return &stepper->reservoir;
}
