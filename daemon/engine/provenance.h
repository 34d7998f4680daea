/* Where a result came from. */
#pragma once

#include "daemon/engine/experiment.h"

/* A GLib atomic box, to be released with frame_hash_clear(). */
struct frame_hash *frame_hash_new(void);
void frame_hash_clear(void *hash);
REALTIME void frame_hash_add(struct frame_hash *hash, const struct block *block);

/* What a paper's methods need: the version, the resolved configuration and hashes of the data. */
json_t *provenance_json(const struct config *config);
/* The same, with the hash of the frames themselves where they cannot be had again. */
json_t *experiment_provenance(const struct experiment *experiment);
