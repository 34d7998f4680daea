#include "core/ridge/linear_map.h"

#include <stdlib.h>
#include <string.h>

#include "core/block.h"
#include "core/memory.h"
#include "core/ridge/frames_simd.h"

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
