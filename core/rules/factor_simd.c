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
/* Panels that pass over a strip together. */
#define BAND 16
/* Tiles that stay in registers while all rows pass through them. */
#define TILES_AT_ONCE (LANES == 2 ? 4 : 2)
/* Tiles that fit into the time that a diagonal tile spends waiting. */
#define TILES_IN_PASSING (LANES == 8 ? 1 : 2)
/* Vectors of the rows that stay in the cache while a band of panels passes over them. */
#define STRIP 32
/* One more than needed, or all of a row's vectors would compete for one set of the cache. */
#define ROW_PITCH (FACTOR_ROWS + 1)
/* Steps after its first by which a row has left a diagonal tile. */
#define SKEW (LANES - 1)

/* What one step does to a panel. Lane i is for pivot i, and for the row that came i steps ago. */
struct move {
    vdouble p, gain;
};

struct sweep {
    struct factor factor;
    size_t count;
    double t[FACTOR_ROWS]; /* starts at 1 / the row's weight */
};

ALWAYS_INLINE vdouble *tile_at(const struct factor *factor, size_t panel, size_t vector)
{
    return (vdouble *)factor->tiles + (factor_tiles_before(factor, panel) + vector - panel) * LANES;
}

ALWAYS_INLINE double *entry_at(const struct factor *factor, size_t pivot, size_t column)
{
    vdouble *tile = tile_at(factor, pivot / LANES, column / LANES);
    if (pivot / LANES == column / LANES)
        return (double *)(tile + (column - pivot)) + pivot % LANES;
    return (double *)(tile + pivot % LANES) + column % LANES;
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

ALWAYS_INLINE struct move *moves_of(const struct factor *factor, size_t panel)
{
    return (struct move *)factor->moves + panel % BAND * (FACTOR_ROWS + LANES);
}

/* What a sweep left of a target. In a diagonal tile it acts as a pivot that learns nothing. */
ALWAYS_INLINE double residual(const struct factor *factor, size_t row, size_t target)
{
    const size_t column = 1 + factor->features + target, lane = column % LANES;
    if (column / LANES < factor->panels)
        return moves_of(factor, column / LANES)[row + lane].p[lane];
    return *row_target(factor, row, target);
}

/* Passes one row through `width` neighbouring tiles. `moves` starts at the row's first step. */
ALWAYS_INLINE void apply_moves(const struct move *moves, vdouble *restrict tiles,
                               vdouble *restrict row, size_t width)
{
    vdouble x[TILES_AT_ONCE];
    for (size_t w = 0; w < width; w++)
        x[w] = row[w * ROW_PITCH];
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        const double *p = (const double *)&moves[i].p, *gain = (const double *)&moves[i].gain;
        for (size_t w = 0; w < width; w++) {
            vdouble line = tiles[w * LANES + i];
            KEEP_IN_REGISTER(line);
            x[w] = vdouble_fma(vdouble_all(p[i]), -line, x[w]);
            tiles[w * LANES + i] = vdouble_fma(vdouble_all(gain[i]), x[w], line);
        }
    }
    for (size_t w = 0; w < width; w++)
        row[w * ROW_PITCH] = x[w];
}

/* A row's way through a diagonal tile is one long chain of latencies. So the tile works as a
 * systolic array: each lane is a pivot, and hands its row on to the next lane at every step. */
struct array {
    vdouble diagonals[LANES], uncertainty, ceiling;
    vdouble x[LANES + 1]; /* x[d] is the column d places after the lane's pivot */
    vdouble t, growth;
};

ALWAYS_INLINE vdouble hand_on(double first, vdouble lanes)
{
    return VDOUBLE_SHIFT_IN(vdouble_all(first), lanes, 1);
}

/* Rows of zeros, with a growth of 1, change nothing: they fill and drain the array. */
ALWAYS_INLINE struct move step_array(struct array *array, const double *row, double t,
                                     double growth)
{
#pragma GCC unroll 8
    for (size_t d = 0; d < LANES; d++)
        array->x[d] = hand_on(row[d], array->x[d + 1]);
    array->growth = hand_on(growth, array->growth);
    const vdouble p = array->x[0], before = hand_on(t, array->t);
    const vdouble uncertainty = vdouble_min(array->uncertainty * array->growth, array->ceiling);
    array->t = vdouble_fma(p * p, uncertainty, before);
    array->uncertainty = uncertainty * (before / array->t);
    const vdouble gain = p * uncertainty / array->t;
#pragma GCC unroll 8
    for (size_t d = 1; d < LANES; d++) {
        array->x[d] = vdouble_fma(-p, array->diagonals[d], array->x[d]);
        array->diagonals[d] = vdouble_fma(gain, array->x[d], array->diagonals[d]);
    }
    return (struct move){p, gain};
}

/* Each step waits for a division, which leaves time for the `width` tiles after this one. */
ALWAYS_INLINE void sweep_diagonal(struct sweep *sweep, size_t panel, size_t width)
{
    static const double zeros[LANES];
    const struct factor *factor = &sweep->factor;
    vdouble *tile = tile_at(factor, panel, panel), *rows = row_vector(factor, 0, panel);
    struct move *moves = moves_of(factor, panel);
    const size_t count = sweep->count;
    struct array array = {
        .uncertainty = ((vdouble *)factor->uncertainty)[panel],
        .ceiling = ((vdouble *)factor->ceiling)[panel],
        .t = vdouble_all(1),
        .growth = vdouble_all(1),
    };
#pragma GCC unroll 8
    for (size_t d = 1; d < LANES; d++)
        array.diagonals[d] = tile[d];
    for (size_t step = 0; step < count + SKEW; step++) {
        if (step < count)
            moves[step] = step_array(&array, (double *)&rows[step], sweep->t[step], factor->growth);
        else
            moves[step] = step_array(&array, zeros, 1, 1);
        if (step < SKEW)
            continue;
        const size_t done = step - SKEW;
        sweep->t[done] = array.t[LANES - 1];
        apply_moves(moves + done, tile + LANES, rows + ROW_PITCH + done, width);
    }
#pragma GCC unroll 8
    for (size_t d = 1; d < LANES; d++)
        tile[d] = array.diagonals[d];
    ((vdouble *)factor->uncertainty)[panel] = array.uncertainty;
}

/* A lone row would leave all lanes of the array idle but one. This is that lane's arithmetic. */
static void pass_diagonal(struct sweep *sweep, size_t panel)
{
    const struct factor *factor = &sweep->factor;
    double *restrict diagonals = (double *)tile_at(factor, panel, panel);
    double *restrict stored = factor->uncertainty + panel * LANES;
    const double *row = (double *)row_vector(factor, 0, panel);
    const vdouble uncertainty = vdouble_min(vdouble_load(stored) * factor->growth,
                                            vdouble_load(factor->ceiling + panel * LANES));
    struct move *moves = moves_of(factor, panel);
    double x[LANES], t = sweep->t[0];
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++)
        x[i] = row[i];
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        const double p = x[i], before = t;
        t = double_fma(p * p, uncertainty[i], before);
        stored[i] = uncertainty[i] * (before / t);
        const double gain = p * uncertainty[i] / t;
#pragma GCC unroll 8
        for (size_t d = 1; i + d < LANES; d++) {
            double *entry = diagonals + d * LANES + i;
            x[i + d] = double_fma(-p, *entry, x[i + d]);
            *entry = double_fma(gain, x[i + d], *entry);
        }
        moves[i].p[i] = p;
        moves[i].gain[i] = gain;
    }
    sweep->t[0] = t;
}

ALWAYS_INLINE void sweep_tiles(const struct sweep *sweep, size_t panel, size_t vector, size_t width)
{
    const struct move *moves = moves_of(&sweep->factor, panel);
    vdouble *rows = row_vector(&sweep->factor, 0, vector);
    vdouble *tiles = tile_at(&sweep->factor, panel, vector), held[TILES_AT_ONCE * LANES];
    const size_t count = sweep->count;
#pragma GCC unroll 16
    for (size_t i = 0; i < width * LANES; i++)
        held[i] = tiles[i];
    for (size_t row = 0; row < count; row++)
        apply_moves(moves + row, held, rows + row, width);
#pragma GCC unroll 16
    for (size_t i = 0; i < width * LANES; i++)
        tiles[i] = held[i];
}

static void sweep_vectors(const struct sweep *sweep, size_t panel, size_t vector, size_t end)
{
    for (; vector + TILES_AT_ONCE <= end; vector += TILES_AT_ONCE)
        sweep_tiles(sweep, panel, vector, TILES_AT_ONCE);
    for (; vector < end; vector++)
        sweep_tiles(sweep, panel, vector, 1);
}

static void sweep_panel(struct sweep *sweep, size_t panel, size_t end)
{
    size_t next = panel + 1;
    if (sweep->count == 1) {
        pass_diagonal(sweep, panel);
    } else if (next + TILES_IN_PASSING <= end) {
        sweep_diagonal(sweep, panel, TILES_IN_PASSING);
        next += TILES_IN_PASSING;
    } else {
        sweep_diagonal(sweep, panel, 0);
    }
    sweep_vectors(sweep, panel, next, end);
    for (size_t i = 0; i < LANES; i++)
        sweep->factor.column[panel * LANES + i] = moves_of(&sweep->factor, panel)[i].gain[i];
}

/* The rows are zero before `first_panel`. Leaves the first row's gains in `column`. */
static void run_sweep(struct sweep *sweep, size_t first_panel)
{
    const size_t panels = sweep->factor.panels, vectors = sweep->factor.vectors;
    for (size_t start = first_panel; start < panels; start += BAND) {
        const size_t end = min_count(start + BAND, panels);
        for (size_t panel = start; panel < end; panel++)
            sweep_panel(sweep, panel, end);
        for (size_t first = end; first < vectors; first += STRIP)
            for (size_t panel = start; panel < end; panel++)
                sweep_vectors(sweep, panel, first, min_count(first + STRIP, vectors));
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
static void finish_with_decisions(const struct factor *factor, const struct alphabet *symbols,
                                  float *outputs)
{
    for (size_t target = 0; target < factor->targets; target++) {
        outputs[target] = (float)-residual(factor, 0, target);
        const double decision = alphabet_nearest(symbols, outputs[target]);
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
        sweep.t[row] = 1;
        load_frame(&factor, batch->features + row * row_stride(factor.features), row);
        for (size_t target = 0; batch->targets && target < factor.targets; target++)
            *row_target(&factor, row, target) = batch->targets[row * factor.targets + target];
    }
    run_sweep(&sweep, 0);
    if (!batch->targets) {
        finish_with_decisions(&factor, batch->symbols, batch->outputs);
        return;
    }
    for (size_t target = 0; target < factor.targets; target++)
        for (size_t row = 0, i = target; row < batch->count; row++, i += factor.targets)
            batch->outputs[i] = (float)(batch->targets[i] - residual(&factor, row, target));
}

/* A penalty is a row that holds only its feature, with that feature's anchors as targets. */
static void penalise(struct factor *factor, const struct penalty *penalties, size_t count,
                     const struct linear_map *anchor)
{
    struct sweep sweep = {*factor, count};
    sweep.factor.growth = 1;
    for (size_t row = 0; row < count; row++) {
        const size_t feature = penalties[row].feature;
        sweep.t[row] = 1 / penalties[row].amount;
        for (size_t vector = 0; vector < factor->vectors; vector++)
            *row_vector(factor, row, vector) = (vdouble){0};
        (*row_vector(factor, row, (feature + 1) / LANES))[(feature + 1) % LANES] = 1;
        for (size_t target = 0; target < factor->targets; target++)
            *row_target(factor, row, target) = map_row(anchor, target)[feature];
    }
    run_sweep(&sweep, (penalties[0].feature + 1) / LANES);
}

/* The panel's rows of L' times `column`, without the diagonal tile. */
static void multiply_panel(const struct factor *factor, size_t panel, double products[LANES])
{
    const vdouble *tile = tile_at(factor, panel, panel + 1), *column = (vdouble *)factor->column;
    vdouble sums[LANES] = {0};
    for (size_t vector = panel + 1; vector < factor->panels; vector++, tile += LANES)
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
                known[above] += diagonal[i - above][above] * weights[i];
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
            double sum = products[pivot % LANES] + factor->column[pivot];
            for (size_t later = pivot + 1; later % LANES; later++)
                sum += *entry_at(factor, pivot, later) * factor->column[later];
            *entry_at(factor, pivot, 1 + factor->features + target) = sum;
        }
    }
}

const struct factor_kernels SIMD_DEFINE(factor_kernels) = {
    LANES, BAND, learn, penalise, get_weights, set_weights,
};
