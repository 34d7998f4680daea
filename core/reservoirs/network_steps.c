/* A network as a reservoir, frame by frame. */
#include <stdlib.h>
#include <string.h>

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
        .cells = NEW_ARRAY(float, (lanes * 2 * ring_cells(wiring))),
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
    const size_t row_size = wiring->width * sizeof(float);
    for (size_t age = 1; age <= min_count(wiring->max_delay, from->wiring.max_delay); age++)
        memcpy(activity->cells + row_start(wiring, activity, age),
               from->activity.cells + row_start(&from->wiring, &from->activity, age), row_size);
    memcpy(activity->cells + ring_cells(wiring), activity->cells, wiring->max_delay * row_size);
    const float *latest = activity->cells + row_start(wiring, activity, 1);
    for (size_t slot = 0; slot < wiring->nodes; slot++)
        activity->states[slot] = latest[wiring->node_in[slot]];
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
