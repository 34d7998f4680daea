/* Serves requests and signals. One ordinary thread does it all, one thing at a time, so building,
 * saving and waiting hold up neither the pipeline nor the publishers. */
#pragma once

#include "daemon/control/checkpoint.h"
#include "daemon/control/replay.h"

struct steering {
    const char *config_path;
    const char *const *overrides; /* from the command line */
    struct session session;
    struct checkpoints checkpoints;
    struct replay *replay;
    void *socket;
    pthread_t thread;
};

bool steering_bind(struct steering *steering, void *context, const struct config *config,
                   struct error *error);
/* The thread ends with the pipeline. */
void steering_start(struct steering *steering);
void steering_join(struct steering *steering);
