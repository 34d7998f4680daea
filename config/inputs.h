/* The files that a configuration reads: what they hold, and that nothing writes over them. Any
 * thread may call these, but not on the real-time path. */
#pragma once

#include "config/config.h"

/* The files that some paths stand for. A folder gives those in it that are not hidden, and a path
 * that does not exist those that it matches as a pattern: scan_2 before scan_10. One that gives
 * none stays as it is. Release the list with g_strfreev. */
char **inputs_expand(struct texts paths);

/* {key: {"path": ..., "xxh128": ...}} for all data. The hash of one file is that of `xxhsum -H2`,
 * and of several that of `xxhsum -H2 FILES | cut -c-32 | xxhsum -H2`. It is null for what cannot be
 * read, and for a pipe, which is left unread. A file is read once, unless it changes. */
json_t *inputs_json(const struct config *config);
/* Of some bytes, written in the same way. */
json_t *inputs_hash(const void *bytes, size_t size);

/* Refuses to let `path` be written if, by any name or link, it is the configuration, a file that
 * this names, standard input, or would become part of a folder or pattern of data. */
bool inputs_check_output(const struct config *config, const char *path, struct error *error);
