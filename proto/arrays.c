#include "proto/arrays.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays leave as they lie in memory");

const struct array_type array_types[ARRAY_KINDS] = {
    [ARRAY_STATES] = {"states", "f4", 4},   [ARRAY_INPUTS] = {"inputs", "f4", 4},
    [ARRAY_TARGETS] = {"targets", "f4", 4}, [ARRAY_FLAGS] = {"flags", "u1", 1},
    [ARRAY_SAMPLES] = {"samples", "f4", 4}, [ARRAY_TIMING] = {"timing", "f8", 8},
    [ARRAY_OUTPUTS] = {"outputs", "f4", 4}, [ARRAY_ALIGNED_TARGETS] = {"targets", "f4", 4},
    [ARRAY_WINDOWS] = {"windows", "f8", 8},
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
