/* A network laid out for the kernels.
 *
 * The past is a ring of max_delay rows of cells: a frame's states, then the inputs of the frame
 * after it. The ring is kept twice, end to end, so that it always reads on from its oldest row
 * without wrapping. Any link is then a weight and a fixed offset from that row.
 *
 * The kernels visit the neurons in slots, with neighbours in space side by side. Neighbours hear a
 * sender after about the same delay, so they read the same cells. */
#pragma once

#include "core/reservoirs/network.h"

/* Slots come in tiles, and a neuron's taps in groups; zeros fill up both. */
#define TILE_SLOTS 32
#define TAP_GROUP 4

/* Two weights share a word, each as the high half of a float: the first high, the second low. */
typedef uint32_t weight_pair;

#define FIRST_OF(pair) ((pair)&0xFFFF0000)
#define SECOND_OF(pair) ((pair) << 16)

/* Some of the links into one slot. */
struct tap_group {
    uint32_t offsets[TAP_GROUP]; /* in bytes */
    weight_pair weights[TAP_GROUP / 2];
};

/* The weights from one cell to a whole tile: the first half's are the first of each pair. */
struct strip {
    weight_pair weights[TILE_SLOTS / 2];
};

struct wiring {
    size_t nodes, inputs, max_delay;
    size_t width; /* cells a row */

    size_t slots;
    uint32_t *node_in;         /* [nodes]: the neuron in each slot */
    float *bias, *keep, *gain; /* [slots]: state = keep * state + gain * tanh(sum + bias) */

    /* The links, as either taps or strips. */
    size_t *ends; /* where each slot's groups end, or each tile's strips */
    struct tap_group *taps;
    struct strip *strips;
    uint32_t *strip_offsets;
};

/* For cells of `lanes` floats. */
struct wiring wiring_with_taps(const struct network *network, size_t lanes);
/* With strips if they would be full enough to be faster, and otherwise with taps. */
struct wiring wiring_for_steps(const struct network *network);
void wiring_release(struct wiring *wiring);
