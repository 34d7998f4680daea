/* Reads a large file where the system keeps it, a window at a time, and so spares a copy. */
#pragma once

#include "core/basics.h"

struct file_view;

/* NULL where read() must or may as well be used. The descriptor stays the caller's. */
struct file_view *file_view_new(int descriptor);
void file_view_free(struct file_view *view);

/* The bytes from `offset` on, valid until the next call. `size` is lowered to what the file has
 * now. NULL if those before were not held, or as errno says. */
const char *file_view_at(struct file_view *view, uint64_t offset, size_t *size);
/* False if the file shrank or its disk failed under bytes that were in use. They were then zeros.
 */
bool file_view_held(const struct file_view *view);
