/* Where a result came from. */
#pragma once

#include <pthread.h>

#include "daemon/engine/experiment.h"

/* A GLib atomic box, to be released with frame_hash_clear(). */
struct frame_hash *frame_hash_new(void);
void frame_hash_clear(void *hash);
REALTIME void frame_hash_add(struct frame_hash *hash, const struct block *block);

/* Whether the states or the targets depend on the key. */
bool setup_has_key(const char *key);

/* What a paper's methods need: the version, the resolved configuration and hashes of the data. */
json_t *provenance_json(const struct config *config);

/* The same for a whole run. It hashes the files beside the run, as they were when that began. */
struct provenance {
    struct config *config;
    pthread_t thread;
};

void provenance_begin(struct provenance *provenance, const struct config *config);
/* With the hash of the frames themselves where they cannot be had again. `experiment` may be NULL.
 */
json_t *provenance_end(struct provenance *begun, const struct experiment *experiment);
