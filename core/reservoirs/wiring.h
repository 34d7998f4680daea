/* A network laid out for the kernels.
 *
 * The past lies in a ring of cells: for each frame the neurons' states, then the inputs of the
 * frame after it. So any link is a weight and a fixed offset from where the present frame starts.
 *
 * The kernels visit the neurons in slots, with neighbours in space side by side. Neighbours hear a
 * sender after about the same delay, so they read the same cells. */
#pragma once

#include "core/reservoirs/network.h"

/* Slots come in tiles, and a neuron's taps in groups; zeros fill up both. */
#define TILE_SLOTS 32
#define TAP_GROUP 4

struct tap {
    uint32_t offset;
    float weight;
};

/* The weights from one cell to a whole tile. Word i holds the high half of slot i's weight in its
 * own high half, and that of slot i + TILE_SLOTS / 2 in its low half. */
struct strip {
    uint32_t words[TILE_SLOTS / 2];
};

struct wiring {
    size_t nodes, inputs, max_delay;
    uint32_t width; /* cells a frame */
    uint32_t mask;  /* cells in the ring, less one */

    size_t slots;
    uint32_t *node_in;         /* [nodes]: the neuron in each slot */
    float *bias, *keep, *gain; /* [slots]: state = keep * state + gain * tanh(sum + bias) */

    /* The links, as either taps or strips. */
    size_t *ends; /* where each slot's taps end, or each tile's strips */
    struct tap *taps;
    struct strip *strips;
    uint32_t *strip_offsets;
};

struct wiring wiring_with_taps(const struct network *network);
/* With strips if they would be full enough to be faster, and otherwise with taps. */
struct wiring wiring_for_steps(const struct network *network);
void wiring_release(struct wiring *wiring);
