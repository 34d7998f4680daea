/* Keeps each readout's latest weights in the state directory, and resumes from them. All of it does
 * nothing for a configuration without checkpoints. */
#pragma once

#include "daemon/control/session.h"

/* All zeros until a directory is claimed. */
struct checkpoints {
    char *directory;
    int lock;
    /* The files that this run may replace: path -> digest of what it last found or put there. */
    GHashTable *digests;
    json_t *data; /* hashes of the set-up's files by key, from when they were opened */
};

/* Takes the state directory of `config` for this daemon alone. */
bool checkpoints_claim(struct checkpoints *checkpoints, const struct config *config,
                       struct error *error);
void checkpoints_release(struct checkpoints *checkpoints);
bool checkpoints_resume(struct checkpoints *checkpoints, struct session *session,
                        struct error *error);
bool checkpoints_write(struct checkpoints *checkpoints, struct session *session,
                       struct error *error);
