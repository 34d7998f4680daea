/* For each row x and each pivot i in turn (method C1 of Gill, Golub, Murray and Saunders):
 *
 *   p = x[i]    t' = t + p^2 / D[i]    gain = p / (D[i] t')    D[i] *= t' / t
 *   for j > i:  x[j] -= p L[j][i]      L[j][i] += gain x[j]
 *
 * Rows are taken together only by reordering these steps, so grouping never changes a bit. */
#include "core/rules/factor.h"
#include "core/rules/internal.h"
#include "core/simd/vector.h"

#define LANES DOUBLE_LANES
/* Panels whose pivots are worked out side by side. */
#define BAND 8
/* Tiles that stay in registers while all rows pass through them. */
#define TILES_AT_ONCE (LANES == 2 ? 4 : 2)
/* Vectors of the rows that stay in the cache while a band of panels passes over them. */
#define STRIP 32
/* One more than needed, or all of a row's vectors would compete for one set of the cache. */
#define ROW_PITCH (FACTOR_ROWS + 1)

/* What one row does to one panel. */
struct move {
    vdouble minus_p, gain;
};

struct sweep {
    struct factor factor;
    size_t count;
    vdouble t[FACTOR_ROWS]; /* in every lane; starts at 1 / the row's weight */
};

ALWAYS_INLINE vdouble *tile_at(const struct factor *factor, size_t panel, size_t vector)
{
    return (vdouble *)factor->tiles + (factor_tiles_before(factor, panel) + vector - panel) * LANES;
}

ALWAYS_INLINE double *entry_at(const struct factor *factor, size_t pivot, size_t column)
{
    return (double *)(tile_at(factor, pivot / LANES, column / LANES) + pivot % LANES) +
           column % LANES;
}

ALWAYS_INLINE vdouble *row_vector(const struct factor *factor, size_t row, size_t vector)
{
    return (vdouble *)factor->rows + vector * ROW_PITCH + row;
}

ALWAYS_INLINE double *row_target(const struct factor *factor, size_t row, size_t target)
{
    const size_t column = 1 + factor->features + target;
    return (double *)row_vector(factor, row, column / LANES) + column % LANES;
}

ALWAYS_INLINE struct move *move_at(const struct factor *factor, size_t panel, size_t row)
{
    return (struct move *)factor->moves + panel % BAND * ROW_PITCH + row;
}

ALWAYS_INLINE vdouble running_sums(vdouble values)
{
    const vdouble zero = {0};
    values += VDOUBLE_SHIFT_IN(zero, values, 1);
#if LANES > 2
    values += VDOUBLE_SHIFT_IN(zero, values, 2);
#endif
#if LANES > 4
    values += VDOUBLE_SHIFT_IN(zero, values, 4);
#endif
    return values;
}

/* The panel's p, by substitution through its diagonal tile. */
ALWAYS_INLINE vdouble find_pivots(const vdouble *diagonal, vdouble x)
{
#pragma GCC unroll 8
    for (size_t i = 0; i + 1 < LANES; i++) {
        vdouble unit = {0};
        unit[i] = 1;
        x = vdouble_fma(vdouble_all(x[i]), unit - diagonal[i], x);
    }
    return x;
}

ALWAYS_INLINE void find_move(const struct factor *factor, size_t panel, vdouble p, vdouble *t,
                             struct move *move)
{
    vdouble *stored = (vdouble *)factor->uncertainty + panel;
    const vdouble uncertainty =
        vdouble_min(*stored * factor->growth, ((const vdouble *)factor->ceiling)[panel]);
    const vdouble spread = p * uncertainty;
    const vdouble after = *t + running_sums(p * spread), inverse = 1 / after;
    *stored = uncertainty * VDOUBLE_SHIFT_IN(*t, after, 1) * inverse;
    *t = vdouble_all(after[LANES - 1]);
    move->minus_p = -p;
    move->gain = spread * inverse;
}

/* Passes one row through `width` neighbouring tiles. In a diagonal tile, the ones on the diagonal
 * turn each x[i] into an exact 0, which keeps the tile triangular. */
ALWAYS_INLINE void apply_move(const struct move *move, vdouble *restrict tiles,
                              vdouble *restrict row, size_t width)
{
    const double *minus_p = (const double *)&move->minus_p, *gain = (const double *)&move->gain;
    vdouble x[TILES_AT_ONCE];
    for (size_t w = 0; w < width; w++)
        x[w] = row[w * ROW_PITCH];
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        for (size_t w = 0; w < width; w++) {
            vdouble line = tiles[w * LANES + i];
            KEEP_IN_REGISTER(line);
            x[w] = vdouble_fma(vdouble_all(minus_p[i]), line, x[w]);
            tiles[w * LANES + i] = vdouble_fma(vdouble_all(gain[i]), x[w], line);
        }
    }
    for (size_t w = 0; w < width; w++)
        row[w * ROW_PITCH] = x[w];
}

/* A row's way through a panel is one long chain of latencies, and the next row must wait for its
 * end. So the band's panels work at once, each a row behind the one before it. */
ALWAYS_INLINE void advance_wave(struct sweep *sweep, const struct factor *factor, size_t front,
                                size_t first, size_t last, size_t band_end)
{
    vdouble p[BAND];
    for (size_t panel = first; panel <= last; panel++)
        p[panel - first] =
            find_pivots(tile_at(factor, panel, panel), *row_vector(factor, front - panel, panel));
    for (size_t panel = first; panel <= last; panel++) {
        struct move *move = move_at(factor, panel, front - panel);
        find_move(factor, panel, p[panel - first], &sweep->t[front - panel], move);
        ((vdouble *)factor->column)[panel] = move->gain;
    }
    for (size_t panel = first; panel <= last; panel++) {
        const struct move *move = move_at(factor, panel, front - panel);
        vdouble *tile = tile_at(factor, panel, panel);
        vdouble *row = row_vector(factor, front - panel, panel);
        for (size_t vector = panel; vector < band_end; vector++, tile += LANES, row += ROW_PITCH)
            apply_move(move, tile, row, 1);
    }
}

static void sweep_band(struct sweep *sweep, size_t start, size_t end)
{
    const struct factor factor = sweep->factor;
    const size_t count = sweep->count;
    for (size_t front = start; front + 1 < end + count; front++)
        advance_wave(sweep, &factor, front, front < start + count ? start : front + 1 - count,
                     min_count(front, end - 1), end);
}

ALWAYS_INLINE void sweep_tiles(const struct sweep *sweep, size_t panel, size_t vector, size_t width)
{
    const struct move *moves = move_at(&sweep->factor, panel, 0);
    vdouble *rows = row_vector(&sweep->factor, 0, vector);
    vdouble *tiles = tile_at(&sweep->factor, panel, vector), held[TILES_AT_ONCE * LANES];
    const size_t count = sweep->count;
#pragma GCC unroll 16
    for (size_t i = 0; i < width * LANES; i++)
        held[i] = tiles[i];
    for (size_t row = 0; row < count; row++)
        apply_move(moves + row, held, rows + row, width);
#pragma GCC unroll 16
    for (size_t i = 0; i < width * LANES; i++)
        tiles[i] = held[i];
}

static void sweep_beyond_band(const struct sweep *sweep, size_t start, size_t end)
{
    for (size_t first = end; first < sweep->factor.vectors; first += STRIP) {
        const size_t last = min_count(first + STRIP, sweep->factor.vectors);
        for (size_t panel = start; panel < end; panel++) {
            size_t vector = first;
            for (; vector + TILES_AT_ONCE <= last; vector += TILES_AT_ONCE)
                sweep_tiles(sweep, panel, vector, TILES_AT_ONCE);
            for (; vector < last; vector++)
                sweep_tiles(sweep, panel, vector, 1);
        }
    }
}

/* The rows are zero before `first_panel`. Leaves the last row's gains in `column`. */
static void run_sweep(struct sweep *sweep, size_t first_panel)
{
    for (size_t start = first_panel; start < sweep->factor.panels; start += BAND) {
        const size_t end = min_count(start + BAND, sweep->factor.panels);
        sweep_band(sweep, start, end);
        sweep_beyond_band(sweep, start, end);
    }
}

ALWAYS_INLINE void load_frame(const struct factor *factor, const float *features, size_t row)
{
    vdouble before = vdouble_all(1);
    for (size_t vector = 0; vector < factor->vectors; vector++) {
        const size_t i = vector * LANES;
        const vdouble here = i < factor->features ? vdouble_widen(features + i) : (vdouble){0};
        const vdouble x = VDOUBLE_SHIFT_IN(before, here, 1) - vdouble_load(factor->origin + i);
        *row_vector(factor, row, vector) = x;
        vdouble_store(factor->sums + i, vdouble_load(factor->sums + i) + x);
        vdouble_store(factor->squares + i, vdouble_fma(x, x, vdouble_load(factor->squares + i)));
        before = here;
    }
}

/* The row went through with targets of 0, and the update is linear in them. */
static void finish_with_decisions(const struct factor *factor, float *outputs)
{
    for (size_t target = 0; target < factor->targets; target++) {
        outputs[target] = (float)-*row_target(factor, 0, target);
        const double decision = nearest_symbol(outputs[target]);
        for (size_t pivot = 0; pivot <= factor->features; pivot++)
            *entry_at(factor, pivot, 1 + factor->features + target) +=
                factor->column[pivot] * decision;
    }
}

static void learn(struct factor *shared, const struct batch *batch)
{
    const struct factor factor = *shared;
    struct sweep sweep;
    sweep.factor = factor;
    sweep.count = batch->count;
    for (size_t row = 0; row < batch->count; row++) {
        sweep.t[row] = vdouble_all(1);
        load_frame(&factor, batch->features + row * row_stride(factor.features), row);
        for (size_t target = 0; batch->targets && target < factor.targets; target++)
            *row_target(&factor, row, target) = batch->targets[row * factor.targets + target];
    }
    run_sweep(&sweep, 0);
    if (!batch->targets) {
        finish_with_decisions(&factor, batch->outputs);
        return;
    }
    for (size_t target = 0; target < factor.targets; target++)
        for (size_t row = 0, i = target; row < batch->count; row++, i += factor.targets)
            batch->outputs[i] = (float)(batch->targets[i] - *row_target(&factor, row, target));
}

/* A penalty is a row that holds only its feature, with that feature's anchors as targets. */
static void penalise(struct factor *factor, const struct penalty *penalties, size_t count,
                     const struct linear_map *anchor)
{
    struct sweep sweep = {*factor, count};
    sweep.factor.growth = 1;
    for (size_t row = 0; row < count; row++) {
        const size_t feature = penalties[row].feature;
        sweep.t[row] = vdouble_all(1 / penalties[row].amount);
        for (size_t vector = 0; vector < factor->vectors; vector++)
            *row_vector(factor, row, vector) = (vdouble){0};
        (*row_vector(factor, row, (feature + 1) / LANES))[(feature + 1) % LANES] = 1;
        for (size_t target = 0; target < factor->targets; target++)
            *row_target(factor, row, target) = map_row(anchor, target)[feature];
    }
    run_sweep(&sweep, (penalties[0].feature + 1) / LANES);
}

/* The panel's rows of L' times `column`. */
static void multiply_panel(const struct factor *factor, size_t panel, double products[LANES])
{
    const vdouble *tile = tile_at(factor, panel, panel), *column = (vdouble *)factor->column;
    vdouble sums[LANES] = {0};
    for (size_t vector = panel; vector < factor->panels; vector++, tile += LANES)
        for (size_t i = 0; i < LANES; i++)
            sums[i] = vdouble_fma(tile[i], column[vector], sums[i]);
    for (size_t i = 0; i < LANES; i++)
        products[i] = vdouble_sum(sums[i]);
}

static void clear_column(const struct factor *factor)
{
    for (size_t vector = 0; vector < factor->vectors; vector++)
        ((vdouble *)factor->column)[vector] = (vdouble){0};
}

/* Leaves the target's weights in `column`, by pivot. */
static void substitute_back(const struct factor *factor, size_t target)
{
    clear_column(factor);
    for (size_t panel = factor->panels; panel--;) {
        const vdouble *diagonal = tile_at(factor, panel, panel);
        const size_t first = panel * LANES, pivots = min_count(LANES, 1 + factor->features - first);
        double known[LANES], *weights = factor->column + first;
        multiply_panel(factor, panel, known);
        for (size_t i = pivots; i--;) {
            weights[i] = *entry_at(factor, first + i, 1 + factor->features + target) - known[i];
            for (size_t above = 0; above < i; above++)
                known[above] += diagonal[above][i] * weights[i];
        }
    }
}

static double output_at_origin(const struct factor *factor, const double *weights)
{
    double sum = 0;
    for (size_t i = 0; i < factor->features; i++)
        sum += weights[i] * factor->origin[i + 1];
    return sum;
}

static void get_weights(struct factor *factor, struct linear_map *map)
{
    for (size_t target = 0; target < factor->targets; target++) {
        double *weights = map_row(map, target);
        substitute_back(factor, target);
        for (size_t i = 0; i < factor->features; i++)
            weights[i] = factor->column[i + 1];
        map->intercepts[target] = factor->column[0] - output_at_origin(factor, weights);
    }
}

static void fill_column(const struct factor *factor, const struct linear_map *map, size_t target)
{
    const double *weights = map_row(map, target);
    clear_column(factor);
    factor->column[0] = map->intercepts[target] + output_at_origin(factor, weights);
    for (size_t i = 0; i < factor->features; i++)
        factor->column[i + 1] = weights[i];
}

static void set_weights(struct factor *factor, const struct linear_map *map)
{
    for (size_t target = 0; target < factor->targets; target++) {
        double products[LANES];
        fill_column(factor, map, target);
        for (size_t pivot = 0; pivot <= factor->features; pivot++) {
            if (pivot % LANES == 0)
                multiply_panel(factor, pivot / LANES, products);
            *entry_at(factor, pivot, 1 + factor->features + target) = products[pivot % LANES];
        }
    }
}

static void begin(struct factor *factor, const struct linear_map *map)
{
    for (size_t pivot = 0; pivot <= factor->features; pivot++)
        *entry_at(factor, pivot, pivot) = 1;
    set_weights(factor, map);
}

const struct factor_kernels SIMD_DEFINE(factor_kernels) = {
    LANES, BAND, learn, penalise, get_weights, set_weights, begin,
};
