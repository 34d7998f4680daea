#include "core/ridge/gram.h"

#include <stdlib.h>
#include <string.h>

#include "core/block.h"
#include "core/memory.h"

/* With the row that centring appends, one strip of the product's kernel. */
#define PANEL_FRAMES 127

struct panel {
    size_t count, stride;
    double *rows; /* [PANEL_FRAMES + 1][stride] */
};

/* The products, the mean and the squares lie in one array. */
static size_t value_count(const struct augmented *layout)
{
    return (layout->size + 2) * layout->stride;
}

struct gram *gram_new(size_t features, size_t targets, bool centred)
{
    struct augmented products = augmented_layout(features, targets, NULL);
    products.values = NEW_ARRAY(double, value_count(&products));
    struct gram *gram = NEW(struct gram);
    *gram = (struct gram){
        .features = features,
        .targets = targets,
        .centred = centred,
        .products = products,
        .mean = products.values + products.size * products.stride,
        .squares = products.values + (products.size + 1) * products.stride,
    };
    return gram;
}

void gram_free(struct gram *gram)
{
    if (!gram)
        return;
    free(gram->products.values);
    free(gram);
}

void gram_clear(struct gram *gram)
{
    if (gram->count)
        memset(gram->products.values, 0, value_count(&gram->products) * sizeof(double));
    gram->count = 0;
}

void gram_copy(struct gram *gram, const struct gram *from)
{
    memcpy(gram->products.values, from->products.values,
           value_count(&gram->products) * sizeof(double));
    gram->count = from->count;
}

/* Removing frames is joining a negative number of them. A sign of 0 copies. */
static void combine(struct gram *out, const struct gram *whole, const struct gram *part, int sign)
{
    const struct augmented *layout = &out->products;
    const uint64_t count = whole->count + (uint64_t)sign * part->count;
    const double share = count ? sign * (double)part->count / (double)count : 0;
    const double weight = share * (double)whole->count;
    double *shift = NEW_ARRAY(double, layout->stride);
    for (size_t j = 0; j < layout->size + layout->sides; j++) {
        shift[j] = part->mean[j] - whole->mean[j];
        out->mean[j] = whole->mean[j] + share * shift[j];
    }
    for (size_t j = 0; j < out->targets; j++) {
        const double moved = shift[layout->size + j];
        out->squares[j] = whole->squares[j] + sign * part->squares[j] + weight * moved * moved;
    }
    SIMD_PICK(matrix_kernels)
        ->combine(layout, whole->products.values, sign, part->products.values, weight, shift);
    out->count = count;
    free(shift);
}

void gram_join(struct gram *out, const struct gram *whole, const struct gram *part)
{
    combine(out, whole, part, 1);
}

void gram_remove(struct gram *out, const struct gram *whole, const struct gram *part)
{
    combine(out, whole, part ?: whole, part ? -1 : 0);
}

struct panel *panel_new(const struct gram *like)
{
    struct panel *panel = NEW(struct panel);
    panel->stride = like->products.stride;
    panel->rows = NEW_ARRAY(double, ((PANEL_FRAMES + 1) * panel->stride));
    return panel;
}

void panel_free(struct panel *panel)
{
    if (!panel)
        return;
    free(panel->rows);
    free(panel);
}

void panel_add(struct panel *panel, struct gram *gram, const float *features, const float *targets,
               size_t count)
{
    const struct frames_kernels *kernels = SIMD_PICK(frames_kernels);
    for (size_t done = 0, taken = 0; done < count; done += taken) {
        taken = min_count(count - done, PANEL_FRAMES - panel->count);
        kernels->widen(gram, features + done * row_stride(gram->features),
                       targets + done * gram->targets, taken,
                       panel->rows + panel->count * panel->stride);
        panel->count += taken;
        if (panel->count == PANEL_FRAMES)
            panel_flush(panel, gram);
    }
}

void panel_flush(struct panel *panel, struct gram *gram)
{
    if (panel->count == 0)
        return;
    const struct frames_kernels *kernels = SIMD_PICK(frames_kernels);
    const size_t rows = panel->count + gram->centred;
    if (gram->centred)
        kernels->centre(gram, panel->rows, panel->count);
    kernels->add_target_squares(gram, panel->rows, rows);
    SIMD_PICK(matrix_kernels)->add_outer_products(&gram->products, panel->rows, rows);
    gram->count += panel->count;
    panel->count = 0;
}

void panel_clear(struct panel *panel)
{
    panel->count = 0;
}

void panel_copy(struct panel *panel, const struct panel *from)
{
    memcpy(panel->rows, from->rows, from->count * from->stride * sizeof *from->rows);
    panel->count = from->count;
}

struct linear_map *linear_map_new(size_t features, size_t targets)
{
    struct linear_map *map = NEW(struct linear_map);
    *map = (struct linear_map){
        .features = features,
        .targets = targets,
        .weights = NEW_ARRAY(double, (targets * row_stride(features))),
        .intercepts = NEW_ARRAY(double, targets),
    };
    return map;
}

void linear_map_free(struct linear_map *map)
{
    if (!map)
        return;
    free(map->weights);
    free(map->intercepts);
    free(map);
}

void linear_map_clear(struct linear_map *map)
{
    memset(map->weights, 0, map->targets * row_stride(map->features) * sizeof(double));
    memset(map->intercepts, 0, map->targets * sizeof(double));
}

void linear_map_copy(struct linear_map *map, size_t first, const struct linear_map *from,
                     size_t from_first, size_t count)
{
    const size_t stride = row_stride(map->features);
    memcpy(map->weights + first * stride, from->weights + from_first * stride,
           count * stride * sizeof(double));
    memcpy(map->intercepts + first, from->intercepts + from_first, count * sizeof(double));
}

void linear_map_get(const struct linear_map *map, double *rows)
{
    for (size_t target = 0; target < map->targets; target++, rows += map->features + 1) {
        memcpy(rows, map->weights + target * row_stride(map->features),
               map->features * sizeof *rows);
        rows[map->features] = map->intercepts[target];
    }
}

void linear_map_set(struct linear_map *map, const double *rows)
{
    for (size_t target = 0; target < map->targets; target++, rows += map->features + 1) {
        memcpy(map->weights + target * row_stride(map->features), rows,
               map->features * sizeof *rows);
        map->intercepts[target] = rows[map->features];
    }
}

void linear_map_apply(const struct linear_map *map, const float *features, size_t count,
                      float *outputs)
{
    SIMD_PICK(frames_kernels)->apply(map, features, count, outputs);
}
