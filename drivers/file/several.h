/* What a list of files says beyond the files: their order, their names, and which are the test. */
#pragma once

#include "drivers/table/table.h"

/* The files of `paths`, and from *first_test on those of the test. Release them with
 * g_strfreev. An error starts with the key at fault, without its section. */
char **several_list(struct texts paths, const struct columns_config *columns, size_t *first_test,
                    struct error *error);

/* One file, with any columns from its name; or with each_file: step, a row for each of the files.
 * `leading` is as in struct table_settings. */
struct table *several_open(struct texts files, const struct columns_config *columns,
                           struct texts leading, bool test, struct error *error);
