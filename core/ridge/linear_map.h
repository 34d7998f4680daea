/* Weights on raw features. They are float64, since large offsets make their terms cancel. */
#pragma once

#include "core/basics.h"

struct linear_map {
    size_t features, targets;
    double *weights;    /* [targets][row_stride(features)], zero-padded */
    double *intercepts; /* [targets] */
};

struct linear_map *linear_map_new(size_t features, size_t targets);
void linear_map_free(struct linear_map *map);

REALTIME void linear_map_clear(struct linear_map *map);
/* Fills `count` targets of `map` from `first` on, with those of `from` from `from_first` on. */
REALTIME void linear_map_copy(struct linear_map *map, size_t first, const struct linear_map *from,
                              size_t from_first, size_t count);

/* Rows are [targets][features + 1], each ending with its intercept. */
REALTIME void linear_map_get(const struct linear_map *map, double *rows);
REALTIME void linear_map_set(struct linear_map *map, const double *rows);

/* Features are [count][row_stride(features)], and outputs [count][targets]. */
REALTIME void linear_map_apply(const struct linear_map *map, const float *features, size_t count,
                               float *outputs);
