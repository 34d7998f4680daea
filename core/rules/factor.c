#include "core/rules/factor.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

void factor_init(struct factor *factor, size_t features, size_t targets)
{
    const struct factor_kernels *kernels = SIMD_PICK(factor_kernels);
    const size_t lanes = kernels->lanes, width = round_up(1 + features + targets, lanes);
    *factor = (struct factor){
        .kernels = kernels,
        .features = features,
        .targets = targets,
        .panels = features / lanes + 1,
        .vectors = width / lanes,
        .growth = 1,
        .rows = NEW_ARRAY(double, (width * (FACTOR_ROWS + 1))),
        .moves = NEW_ARRAY(double, (kernels->band * (FACTOR_ROWS + lanes) * 2 * lanes)),
        .column = NEW_ARRAY(double, width),
    };
    const size_t triangle = factor_tiles_before(factor, factor->panels) * lanes * lanes;
    factor->state_size = (triangle + 5 * width) * sizeof(double);
    factor->tiles = memory_new(1, factor->state_size);
    factor->uncertainty = factor->tiles + triangle;
    factor->ceiling = factor->uncertainty + width;
    factor->origin = factor->ceiling + width;
    factor->sums = factor->origin + width;
    factor->squares = factor->sums + width;
}

void factor_release(struct factor *factor)
{
    free(factor->tiles);
    free(factor->rows);
    free(factor->moves);
    free(factor->column);
}

void factor_clear(struct factor *factor)
{
    memset(factor->tiles, 0, factor->state_size);
}

void factor_copy(struct factor *factor, const struct factor *from)
{
    memcpy(factor->tiles, from->tiles, factor->state_size);
    factor->growth = from->growth;
}
