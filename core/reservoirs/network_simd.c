#include "core/reservoirs/wiring.h"

#include <math.h>
#include <string.h>

#include "core/simd/maths.h"

#define STRIP_VECTORS (TILE_SLOTS / 2 / FLOAT_LANES)
/* Strips in flight: enough separate sums to hide the latency of adding. */
#define STRIP_GROUP (4 / STRIP_VECTORS)

typedef uint32_t vwords __attribute__((vector_size(VECTOR_BYTES)));

ALWAYS_INLINE float finite_or_zero(float value)
{
    return isfinite(value) ? value : 0;
}

ALWAYS_INLINE vfloat next_state(vfloat state, vfloat sum, vfloat keep, vfloat gain)
{
    return vfloat_fma(keep, state, gain * vfloat_tanh(sum));
}

ALWAYS_INLINE void add_strip(vfloat sums[2][STRIP_VECTORS], const struct strip *strip, float cell)
{
#pragma GCC unroll 16
    for (size_t v = 0; v < STRIP_VECTORS; v++) {
        const vwords words = ((const vwords *)strip->weights)[v];
        sums[0][v] = vfloat_fma((vfloat)FIRST_OF(words), vfloat_all(cell), sums[0][v]);
        sums[1][v] = vfloat_fma((vfloat)SECOND_OF(words), vfloat_all(cell), sums[1][v]);
    }
}

static void sum_tile(const struct wiring *wiring, const struct activity *activity, size_t tile)
{
    const float *past = activity->cells + activity->oldest * wiring->width;
    const uint32_t *offsets = wiring->strip_offsets;
    const size_t end = wiring->ends[tile];
    vfloat sums[STRIP_GROUP][2][STRIP_VECTORS] = {0};
    size_t i = tile ? wiring->ends[tile - 1] : 0;
    for (; i + STRIP_GROUP <= end; i += STRIP_GROUP) {
#pragma GCC unroll 16
        for (size_t k = 0; k < STRIP_GROUP; k++)
            add_strip(sums[k], &wiring->strips[i + k], past[offsets[i + k]]);
    }
    for (; i < end; i++)
        add_strip(sums[0], &wiring->strips[i], past[offsets[i]]);
#pragma GCC unroll 16
    for (size_t v = 0; v < TILE_SLOTS / FLOAT_LANES; v++) {
        vfloat sum = sums[0][v / STRIP_VECTORS][v % STRIP_VECTORS];
#pragma GCC unroll 16
        for (size_t k = 1; k < STRIP_GROUP; k++)
            sum += sums[k][v / STRIP_VECTORS][v % STRIP_VECTORS];
        vfloat_store(activity->sums + tile * TILE_SLOTS + v * FLOAT_LANES, sum);
    }
}

/* Goes to and fro, so that each step begins with the weights that are still in the cache. */
static void sum_strips(const struct wiring *wiring, struct activity *activity)
{
    const size_t tiles = wiring->slots / TILE_SLOTS;
    activity->backward = !activity->backward;
    for (size_t i = 0; i < tiles; i++)
        sum_tile(wiring, activity, activity->backward ? tiles - 1 - i : i);
}

ALWAYS_INLINE const void *cell_at(const void *past, uint32_t offset)
{
    return (const char *)past + offset;
}

ALWAYS_INLINE float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void sum_taps(const struct wiring *wiring, const struct activity *activity)
{
    const float *past = activity->cells + activity->oldest * wiring->width;
    const struct tap_group *group = wiring->taps;
    for (size_t slot = 0; slot < wiring->nodes; slot++) {
        float sums[TAP_GROUP] = {0};
        for (; group < wiring->taps + wiring->ends[slot]; group++) {
#pragma GCC unroll 16
            for (size_t k = 0; k < TAP_GROUP; k++) {
                const weight_pair pair = group->weights[k / 2];
                sums[k] += float_of(k % 2 ? SECOND_OF(pair) : FIRST_OF(pair)) *
                           *(const float *)cell_at(past, group->offsets[k]);
            }
        }
        activity->sums[slot] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

ALWAYS_INLINE void advance(const struct wiring *wiring, struct activity *activity)
{
    activity->oldest = activity->oldest + 1 < wiring->max_delay ? activity->oldest + 1 : 0;
}

static void step(const struct wiring *wiring, struct activity *activity, const float *inputs,
                 float *states)
{
    const size_t copy = ring_cells(wiring);
    float *entry = activity->cells + row_start(wiring, activity, 1) + wiring->nodes;
    for (size_t k = 0; k < wiring->inputs; k++)
        entry[k] = entry[copy + k] = finite_or_zero(inputs[k]);
    if (wiring->strips)
        sum_strips(wiring, activity);
    else
        sum_taps(wiring, activity);
    for (size_t i = 0; i < wiring->nodes; i += FLOAT_LANES) {
        const vfloat sum = vfloat_load(activity->sums + i) + vfloat_load(wiring->bias + i);
        vfloat_store(activity->states + i,
                     next_state(vfloat_load(activity->states + i), sum,
                                vfloat_load(wiring->keep + i), vfloat_load(wiring->gain + i)));
    }
    for (size_t slot = 0; slot < wiring->nodes; slot++)
        states[wiring->node_in[slot]] = activity->states[slot];
    float *row = activity->cells + activity->oldest * wiring->width;
    memcpy(row, states, wiring->nodes * sizeof *row);
    memcpy(row + copy, states, wiring->nodes * sizeof *row);
    advance(wiring, activity);
}

/* Loads bound this, so two weights come in one. */
ALWAYS_INLINE void add_taps(vfloat sums[TAP_GROUP], const struct tap_group *group,
                            const vfloat *past)
{
#pragma GCC unroll 16
    for (size_t k = 0; k < TAP_GROUP; k++) {
        const vwords pair = (vwords)vfloat_all(float_of(group->weights[k / 2]));
        sums[k] = vfloat_fma((vfloat)(k % 2 ? SECOND_OF(pair) : FIRST_OF(pair)),
                             *(const vfloat *)cell_at(past, group->offsets[k]), sums[k]);
    }
}

static void sum_taps_in_lanes(const struct wiring *wiring, const struct activity *activity)
{
    const vfloat *past = (const vfloat *)activity->cells + activity->oldest * wiring->width;
    const struct tap_group *group = wiring->taps;
    for (size_t slot = 0; slot < wiring->nodes; slot++) {
        const struct tap_group *end = wiring->taps + wiring->ends[slot];
        vfloat even[TAP_GROUP] = {vfloat_all(wiring->bias[slot])}, odd[TAP_GROUP] = {0};
        for (; group + 1 < end; group += 2) {
            add_taps(even, group, past);
            add_taps(odd, group + 1, past);
        }
        if (group < end)
            add_taps(even, group++, past);
        ((vfloat *)activity->sums)[slot] =
            ((even[0] + odd[0]) + (even[1] + odd[1])) + ((even[2] + odd[2]) + (even[3] + odd[3]));
    }
}

/* Dealing the rows like two halves of a pack of cards, once for each bit of a lane's number. */
ALWAYS_INLINE void transpose(vfloat rows[FLOAT_LANES])
{
#if FLOAT_LANES == 16
#define RIFFLE(at) RIFFLE4(at), RIFFLE4((at) + 4)
#elif FLOAT_LANES == 8
#define RIFFLE(at) RIFFLE4(at)
#else
#define RIFFLE(at) RIFFLE2(at)
#endif
#define RIFFLE2(at) (at), (at) + FLOAT_LANES, (at) + 1, (at) + 1 + FLOAT_LANES
#define RIFFLE4(at) RIFFLE2(at), RIFFLE2((at) + 2)
#pragma GCC unroll 16
    for (size_t bit = 1; bit < FLOAT_LANES; bit *= 2) {
        vfloat dealt[FLOAT_LANES];
#pragma GCC unroll 16
        for (size_t i = 0; i < FLOAT_LANES / 2; i++) {
            const vfloat a = rows[i], b = rows[i + FLOAT_LANES / 2];
            dealt[2 * i] = __builtin_shufflevector(a, b, RIFFLE(0));
            dealt[2 * i + 1] = __builtin_shufflevector(a, b, RIFFLE(FLOAT_LANES / 2));
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < FLOAT_LANES; i++)
            rows[i] = dealt[i];
    }
}

static void write_rows(const vfloat *cells, size_t nodes, float *const *states)
{
    for (size_t node = 0; node < row_stride(nodes); node += FLOAT_LANES) {
        vfloat square[FLOAT_LANES];
#pragma GCC unroll 16
        for (size_t i = 0; i < FLOAT_LANES; i++)
            square[i] = node + i < nodes ? cells[node + i] : (vfloat){0};
        transpose(square);
#pragma GCC unroll 16
        for (size_t lane = 0; lane < FLOAT_LANES; lane++)
            vfloat_store(states[lane] + node, square[lane]);
    }
}

static void step_lanes(const struct wiring *wiring, struct activity *activity,
                       const float *const *inputs, float *const *states)
{
    const size_t copy = ring_cells(wiring);
    vfloat *cells = (vfloat *)activity->cells, *state = (vfloat *)activity->states;
    vfloat *entry = cells + row_start(wiring, activity, 1) + wiring->nodes;
    for (size_t k = 0; k < wiring->inputs; k++) {
        for (size_t lane = 0; lane < FLOAT_LANES; lane++)
            entry[k][lane] = finite_or_zero(inputs[lane][k]);
        entry[copy + k] = entry[k];
    }
    sum_taps_in_lanes(wiring, activity);
    vfloat *row = cells + activity->oldest * wiring->width;
    for (size_t slot = 0; slot < wiring->nodes; slot++) {
        state[slot] = next_state(state[slot], ((const vfloat *)activity->sums)[slot],
                                 vfloat_all(wiring->keep[slot]), vfloat_all(wiring->gain[slot]));
        row[wiring->node_in[slot]] = row[copy + wiring->node_in[slot]] = state[slot];
    }
    write_rows(row, wiring->nodes, states);
    advance(wiring, activity);
}

static bool replace_row(float *restrict row, const float *restrict fresh, float *restrict peaks,
                        size_t stride, float tolerance)
{
    int moved = 0;
    for (size_t i = 0; i < stride; i++) {
        peaks[i] = fabsf(fresh[i]) > peaks[i] ? fabsf(fresh[i]) : peaks[i];
        moved |= fabsf(fresh[i] - row[i]) > tolerance * peaks[i];
        row[i] = fresh[i];
    }
    return moved;
}

const struct network_kernels SIMD_DEFINE(network_kernels) = {FLOAT_LANES, step, step_lanes,
                                                             replace_row};
