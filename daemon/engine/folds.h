/* Cross-validation: frames that were kept in memory go through a fresh readout for each fold, first
 * those to learn from and then those that are held out. */
#pragma once

#include "daemon/engine/experiment.h"
#include "daemon/engine/kept.h"

/* The held-out outputs: a row for each labelled trial, or else for each frame's target. */
struct predictions {
    size_t columns;
    GArray *values; /* float; NAN where there is none */
    GArray *trials; /* double: the first frame of each, if they are the rows */
};

void predictions_init(struct predictions *predictions, const struct readout *readout);
void predictions_release(struct predictions *predictions);
/* Of `count` frames from `first` on, which the readout saw `shift` frames late. The first pass must
 * be through all the frames. `predictions` may be NULL. */
void predictions_add(struct predictions *predictions, const struct readout_result *result,
                     uint64_t first, size_t count, uint64_t shift);

/* Every lane has just learned from all that was kept. Gives
 * each lane's report the held-out scores as its test, and returns how that went for the first.
 * `folds` may be FOLDS_GROUPS. With labels, it needs `predictions`. */
json_t *cross_validate(const struct experiment *experiment, const struct kept *kept, uint64_t folds,
                       struct predictions *predictions, const _Atomic bool *stop,
                       struct error *error);
