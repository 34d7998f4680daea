/* Keeps the first frames of training, finds the lag that suits them best, and hands them back, so
 * that the readout learns as if it had known that lag from the start. */
#pragma once

#include "core/readout/aligner.h"
#include "core/readout/tally.h"
#include "core/rules/rule.h"

struct lag_search {
    size_t count, capacity; /* frames kept; the owner may lower the count */
    size_t fitted;          /* of those, the ones that the scout has learned from */
    size_t stride, targets, lags;
    float *features;    /* [capacity][stride] */
    float *candidates;  /* [capacity][lags][targets] */
    struct rule *scout; /* learns all the lags at once, on one matrix */
    struct tally tally;
    float *outputs, *chosen; /* for one batch */
};

/* An error starts with the key at fault, relative to the readout. */
struct lag_search *lag_search_new(size_t features, size_t targets, size_t max_lag,
                                  struct error *error);
void lag_search_free(struct lag_search *search);

/* The stretch must fit, and its targets be those of the largest lag, with the later ones after. */
REALTIME void lag_search_keep(struct lag_search *search, const struct stretch *stretch);
/* Fits on three quarters of the frames, and returns the lag with the lowest NMSE on the rest. */
REALTIME int64_t lag_search_choose(struct lag_search *search);
/* Up to TALLY_GROUP kept frames from `row` on, with their targets at `lag`. */
REALTIME struct batch lag_search_replay(struct lag_search *search, size_t row, size_t limit,
                                        int64_t lag);
