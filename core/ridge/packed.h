/* A row of floats, kept exactly. Whole numbers that lie close together, as a camera's do,
 * take one or two bytes each. */
#pragma once

#include "core/basics.h"

struct packed_row;

/* Release it with free(). */
struct packed_row *packed_row_new(const float *values, size_t count);
size_t packed_row_size(const struct packed_row *row);
/* All its values, aligned for any vector: where they lie, or else written to `room`. */
float *packed_row_view(struct packed_row *row, float *room);
/* Some way ahead of reading a short part. */
void packed_row_prefetch(const struct packed_row *row, size_t first, size_t count);
void packed_row_read(const struct packed_row *row, size_t first, size_t count, float *values);
