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
#include "core/simd/isa.h"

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
struct wiring wiring_with_taps(void *owner, const struct network *network, size_t lanes);
/* With strips if they would be full enough to be faster, and otherwise with taps. */
struct wiring wiring_for_steps(void *owner, const struct network *network);

/* A network in motion. Each cell, sum and state is one float for `step`, and `lanes` floats for
 * `step_lanes`, which runs that many copies of the network on different inputs. */
struct activity {
    size_t oldest; /* the row that the next frame will replace */
    float *cells;  /* [2][max_delay][width] */
    float *sums;   /* [slots] */
    float *states; /* [slots] */
    bool backward; /* the way that the last step went through the tiles */
};

struct network_kernels {
    size_t lanes;
    void (*step)(const struct wiring *wiring, struct activity *activity, const float *inputs,
                 float *states);
    /* Needs taps. Reads inputs[lane] and writes the row states[lane], padding included. */
    void (*step_lanes)(const struct wiring *wiring, struct activity *activity,
                       const float *const *inputs, float *const *states);
    /* Copies a row, and says if any state moved by more than `tolerance` times its entry in
     * `peaks`, which keeps the largest magnitudes so far. */
    bool (*replace_row)(float *row, const float *fresh, float *peaks, size_t stride,
                        float tolerance);
};

SIMD_DECLARE(struct network_kernels, network_kernels);

static inline size_t ring_cells(const struct wiring *wiring)
{
    return wiring->max_delay * wiring->width;
}

/* Where the row of `age` frames ago starts in the first copy of the ring. */
static inline size_t row_start(const struct wiring *wiring, const struct activity *activity,
                               size_t age)
{
    const size_t row = activity->oldest + wiring->max_delay - age;
    return (row < wiring->max_delay ? row : row - wiring->max_delay) * wiring->width;
}
