#include "proto/arrays.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays leave as they lie in memory");

const struct array_type array_types[ARRAY_KINDS] = {
    [ARRAY_STATES] = {"states", "f4", 4},     [ARRAY_INPUTS] = {"inputs", "f4", 4},
    [ARRAY_TARGETS] = {"targets", "f4", 4},   [ARRAY_FLAGS] = {"flags", "u1", 1},
    [ARRAY_SAMPLES] = {"samples", "f4", 4},   [ARRAY_TIMING] = {"timing", "f8", 8},
    [ARRAY_OUTPUTS] = {"outputs", "f4", 4},   [ARRAY_ALIGNED_TARGETS] = {"targets", "f4", 4},
    [ARRAY_WINDOWS] = {"windows", "f8", 8},   [ARRAY_DECISIONS] = {"decisions", "f8", 8},
    [ARRAY_MEASURED] = {"measured", "f4", 4},
};

void array_pack(const struct array_view *view, size_t first, size_t rows, void *out)
{
    const size_t row_bytes = array_row_bytes(view);
    const char *from = (const char *)view->data + first * view->stride;
    if (view->stride == row_bytes) {
        memcpy(out, from, rows * row_bytes);
        return;
    }
    for (size_t row = 0; row < rows; row++)
        memcpy((char *)out + row * row_bytes, from + row * view->stride, row_bytes);
}

static struct array_view rows_of(enum array_kind kind, uint64_t first, size_t rows, size_t columns,
                                 const void *data)
{
    return (struct array_view){kind,    first, columns ? rows : 0,
                               columns, data,  columns * array_types[kind].item_size};
}

struct array_view block_array(enum array_kind kind, const struct block *block,
                              const struct readout_result *result, struct timing_row *scratch)
{
    const struct trace *trace = &block->trace;
    const uint64_t first = block->first;
    switch (kind) {
    case ARRAY_STATES:
        return (struct array_view){kind,          first,
                                   block->count,  block->shape.nodes,
                                   block->states, block->stride * sizeof(float)};
    case ARRAY_INPUTS:
        return rows_of(kind, first, block->count, block->shape.inputs, block->inputs);
    case ARRAY_TARGETS:
        return rows_of(kind, first, block->count, block->shape.targets, block->targets);
    case ARRAY_MEASURED:
        return rows_of(kind, first, block->count, block->shape.layer, block->measured);
    case ARRAY_FLAGS:
        return rows_of(kind, first, block->count, 1, block->flags);
    case ARRAY_SAMPLES:
        return rows_of(kind, trace->first, trace->count, 1, trace->samples);
    case ARRAY_TIMING:
        *scratch =
            (struct timing_row){(double)first, (double)trace->first + trace->frame_start,
                                trace->samples_per_node, trace->window_start, trace->window_end};
        return rows_of(kind, first, trace->count && block->count, sizeof *scratch / sizeof(double),
                       scratch);
    case ARRAY_OUTPUTS:
        return rows_of(kind, first, block->count, result->columns, result->outputs);
    case ARRAY_ALIGNED_TARGETS:
        return rows_of(kind, first, block->count, result->columns, result->targets);
    case ARRAY_DECISIONS:
        return rows_of(kind, first, result->decision_count,
                       sizeof(struct decision) / sizeof(double), result->decisions);
    default:
        return rows_of(kind, first, result->window_count, sizeof(struct window) / sizeof(double),
                       result->windows);
    }
}
