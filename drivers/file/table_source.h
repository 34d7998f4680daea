/* A source that turns the rows of a table into frames or, with a drive, into samples. The file
 * source and the stream source differ only in their table. */
#pragma once

#include "drivers/file/roles.h"
#include "drivers/source.h"

/* It owns `table`, even if it fails. With NULL, it checks what it can without one, and can only
 * take over from request->predecessor. `peek` lets it read the first rows at once. */
struct source *table_source_open(struct table *table, bool peek,
                                 const struct columns_config *config,
                                 const struct source_request *request, struct error *error);
/* The same for a path, which is left alone on a reload, or if it is "-" and only being checked. */
struct source *table_source_open_path(const char *path, const struct columns_config *config,
                                      const struct source_request *request, struct error *error);
