#pragma once

#include "core/reservoirs/wiring.h"
#include "core/simd/isa.h"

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

struct activity activity_new(const struct wiring *wiring, size_t lanes);
void activity_release(struct activity *activity);
