#include "drivers/states/states.h"

#include <glib.h>

#include "core/owner.h"

/* A level of this many times the spread takes 5 of float32's 24 bits. At 170, a ring's NMSE on
 * NARMA10 is 3% worse. */
#define FAR_LEVEL 32
/* For a second look, which so overrules only what was plainly wrong; and for a trace, whose first
 * samples show little of its spread, and whose rounding is averaged. */
#define VERY_FAR_LEVEL 512

struct rails rails_of(struct reals clip, struct rails otherwise, double level)
{
    const double high = clip.count ? clip.values[clip.count - 1] : otherwise.high;
    const double low = clip.count == 1 ? -high : clip.count ? clip.values[0] : otherwise.low;
    return (struct rails){(float)(low - level), (float)(high - level)};
}

static void settle_levels(struct state_maker *maker)
{
    float *levels = maker->levels;
    bool shared = true;
    for (size_t i = 0; maker->trace && i < maker->nodes; i++)
        shared &= fabsf(levels[i] - levels[0]) <= fabsf(levels[0]) / FAR_LEVEL;
    maker->levelled = false;
    for (size_t i = 0; i < maker->nodes; i++) {
        levels[i] = shared ? levels[maker->trace ? 0 : i] : 0;
        maker->levelled |= levels[i] != 0;
    }
}

struct state_maker *states_new(const struct config *config, const struct states_config *own,
                               size_t columns, struct bins bins, bool trace, struct error *error)
{
    const struct reals offset = own->offset;
    const size_t nodes = bins_count(bins, columns);
    if (trace && camera_key(own))
        error_input(error, "%s: a trace is no image; remove this key, or the drive section",
                    camera_key(own));
    else if (nodes > MAX_STATES)
        error_input(error,
                    "binning: there are %zu states, and the limit is %d; bin them, or give a roi",
                    nodes, MAX_STATES);
    else if (offset.count > 1 && trace)
        error_input(error, "offset: photodiodes share their rails, so give one number");
    else if (offset.count > 1 && offset.count != nodes)
        error_input(error, "offset: give one number, or one for each of the %zu states", nodes);
    else {
        struct state_maker *maker = NEW_OWNER(struct state_maker);
        *maker = (struct state_maker){nodes,
                                      bins,
                                      trace,
                                      .seeking = !offset.count,
                                      .lenient = offset.count == 1 && offset.values[0] == 0,
                                      .spared = levels_suit(config),
                                      .levels = OWNED_ARRAY(maker, float, row_stride(nodes)),
                                      .states = OWNED_ARRAY(maker, double, nodes),
                                      .line = OWNED_ARRAY(maker, double, bins.width),
                                      .sums = OWNED_ARRAY(maker, double, bins.width)};
        for (size_t i = 0; offset.count && i < nodes; i++)
            maker->levels[i] = (float)offset.values[min_count(i, offset.count - 1)];
        settle_levels(maker);
        return maker;
    }
    return NULL;
}

/* How many of the columns lie side by side, from the first on. */
static size_t adjacent(const size_t *columns, size_t count)
{
    size_t length = 1;
    while (length < count && columns[length] == columns[0] + length)
        length++;
    return length;
}

bool columns_round(const struct stored_rows *rows, const struct selection *columns, float *out,
                   size_t stride)
{
    bool sound = true;
    for (size_t start = 0, length; start < columns->count; start += length) {
        length = adjacent(columns->indices + start, columns->count - start);
        sound &= rows_round(rows, columns->indices[start], length, out + start, stride);
    }
    return sound;
}

static void widen(const struct stored_rows *rows, size_t row, const size_t *columns, size_t count,
                  bool together, double *out)
{
    for (size_t start = 0, length; start < count; start += length) {
        length = together ? count : adjacent(columns + start, count - start);
        dtype_convert((struct dtype){rows->kind, rows->size}, rows_at(rows, row, columns[start]),
                      length, out + start, 1);
    }
}

/* Bins one frame. With `rails`, it tells whether any pixel reaches them. */
static bool bin(const struct state_maker *maker, const struct stored_rows *rows, size_t row,
                const size_t *pixels, const struct rails *rails, double *out)
{
    const struct bins bins = maker->bins;
    const double share = 1 / (double)(bins.horizontal * bins.vertical);
    double *restrict line = maker->line, *restrict sums = maker->sums;
    bool clipped = false;
    for (const double *end = out + maker->nodes; out < end;) {
        memset(sums, 0, bins.width * sizeof *sums);
        for (size_t y = 0; y < bins.vertical; y++, pixels += bins.width) {
            widen(rows, row, pixels, bins.width, bins.adjacent, line);
            for (size_t x = 0; x < bins.width; x++)
                sums[x] += line[x];
            for (size_t x = 0; rails && x < bins.width; x++)
                clipped |= ((float)line[x] <= rails->low) | ((float)line[x] >= rails->high);
        }
        for (size_t x = 0; x < bins.width; x += bins.horizontal) {
            double sum = sums[x];
            for (size_t i = 1; i < bins.horizontal; i++)
                sum += sums[x + i];
            *out++ = sum * share;
        }
    }
    return clipped;
}

static bool make_exact(const struct state_maker *maker, const struct stored_rows *rows, size_t row,
                       const struct selection *columns, const struct rails *rails, double *out)
{
    if (maker->bins.width)
        return bin(maker, rows, row, columns->indices, rails, out);
    widen(rows, row, columns->indices, columns->count, false, out);
    return false;
}

bool states_are_idle(const struct stored_rows *rows, const struct selection *columns)
{
    for (size_t row = 1; row < rows->count; row++)
        for (size_t i = 0; i < columns->count; i++)
            if (memcmp(rows_at(rows, row, columns->indices[i]),
                       rows_at(rows, 0, columns->indices[i]), rows->size) != 0)
                return false;
    return true;
}

bool states_need_digits(const struct stored_rows *rows, const struct selection *columns)
{
    bool rounded = false;
    for (size_t i = 0; i < columns->count && !rounded; i++) {
        const double value = rows_cell(rows, 0, columns->indices[i]);
        rounded = value != (float)value;
    }
    return rounded;
}

static void look(struct state_maker *maker, const struct stored_rows *rows, size_t first,
                 const struct selection *columns, double far)
{
    const size_t nodes = maker->nodes, count = min_count(rows->count - first, LEVEL_ROWS);
    g_autofree double *sample = g_new(double, (count * nodes));
    for (size_t row = 0; row < count; row++)
        make_exact(maker, rows, first + row, columns, NULL, sample + row * nodes);
    const bool idle = !memcmp(sample, sample + nodes, (count - 1) * nodes * sizeof *sample);
    for (size_t i = 0; i < nodes; i++)
        level_follow(&maker->levels[i], (struct level_sample){sample + i, count, nodes, idle}, far);
}

void states_find_levels(struct state_maker *maker, const struct stored_rows *rows,
                        const struct selection *columns, bool onwards)
{
    maker->seeking = false;
    if (!rows->count || dtype_fits_float((struct dtype){rows->kind, rows->size}))
        return;
    look(maker, rows, 0, columns, maker->trace ? VERY_FAR_LEVEL : FAR_LEVEL);
    if (onwards && rows->count >= 2 * LEVEL_ROWS)
        look(maker, rows, rows->count - LEVEL_ROWS, columns, VERY_FAR_LEVEL);
    settle_levels(maker);
}

/* A bin's level is not its pixels', so those are only judged as they are. */
bool states_are_blurred(const struct state_maker *maker, const struct blur_check *check,
                        const struct selection *columns, size_t *column, double *value)
{
    const bool spared = maker->levelled && maker->spared;
    const struct blur_check own = {check->rows, check->before, check->blurs, maker->trace};
    return !maker->lenient && !(spared && maker->bins.width) &&
           blur_find(&own, columns, spared ? maker->levels : NULL, column, value);
}

static void flag_clipped(struct block *block, size_t count, struct rails rails)
{
    for (size_t row = 0; row < count; row++) {
        const float *states = block->states + row * block->stride;
        int clipped = 0;
        for (size_t i = 0; i < block->shape.nodes; i++)
            clipped |= (states[i] <= rails.low) | (states[i] >= rails.high);
        block->flags[row] |= clipped ? FRAME_CLIPPED : 0;
    }
}

bool states_make(const struct state_maker *maker, const struct stored_rows *rows,
                 const struct selection *columns, struct reals clip, struct block *block)
{
    const struct rails rails = rails_of(clip, (struct rails){0}, 0);
    const bool levelled = maker->levelled && block->variations;
    const bool plain = !levelled && !maker->bins.width;
    const bool sound = plain && columns_round(rows, columns, block->states, block->stride);
    block->levels = levelled ? maker->levels : NULL;
    for (size_t row = 0; !plain && row < rows->count; row++) {
        const double *exact = maker->states;
        if (make_exact(maker, rows, row, columns, clip.count ? &rails : NULL, maker->states))
            block->flags[row] |= FRAME_CLIPPED;
        for (size_t i = 0; i < maker->nodes; i++)
            block->states[row * block->stride + i] = (float)exact[i];
        for (size_t i = 0; levelled && i < maker->nodes; i++)
            block->variations[row * block->stride + i] = (float)(exact[i] - maker->levels[i]);
    }
    if (clip.count && !maker->bins.width)
        flag_clipped(block, rows->count, rails);
    return sound;
}

const float *states_make_trace(const struct state_maker *maker, const struct stored_rows *rows,
                               size_t column, float *spare)
{
    if (maker && maker->levelled)
        for (size_t row = 0; row < rows->count; row++)
            spare[row] = (float)(rows_cell(rows, row, column) - maker->levels[0]);
    else if (rows->kind == 'f' && rows->step == sizeof(float) &&
             (uintptr_t)rows->bytes % sizeof(float) == 0)
        return (const float *)rows->bytes;
    else
        rows_round(rows, column, 1, spare, 1);
    return spare;
}
