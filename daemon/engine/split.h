/* The first half of a fit: it opens the source and settles which frames are for what, reading ahead
 * where it must. batch.c does the rest. */
#pragma once

#include "daemon/engine/batch.h"

struct batch_run {
    struct batch_fit *fit;
    const struct config *config;
    const struct fit_request *request;
    struct experiment_host host;
    struct experiment *experiment;
    struct kept kept;                /* blocks that were read ahead */
    uint64_t room;                   /* for them, in bytes */
    uint64_t folds;                  /* 0: there is one split */
    struct predictions *predictions; /* the request's, those that folds need, or NULL */
    bool applies;                    /* it learns nothing, but tests weights from a file */
};

static inline uint64_t given_or(uint64_t given, uint64_t fallback)
{
    return given == COUNT_UNSET ? fallback : given;
}

bool split_open(struct batch_run *run, struct error *error);
bool split_settle(struct batch_run *run, struct error *error);
bool split_check_length(const struct schedule *schedule, uint64_t length, struct error *error);
/* Tells a source that has not been read yet how far it will be. */
void split_expect(const struct experiment *experiment);
