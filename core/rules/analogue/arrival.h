/* When weights that were sent have reached the layer. Nobody says so, but its output stops doing
 * what it did. Not real-time. */
#pragma once

#include "core/rules/analogue/response.h"

/* Plain data; all zeros is a fresh one. Times are in frames. */
struct arrival {
    double evidence, level, usual;

    /* What the probes have shown. */
    uint64_t shortest, longest; /* from sending to arriving */
    uint64_t interval; /* the least between two arrivals, which the layer's own cannot exceed */
    uint64_t last;     /* the frame of the latest, or 0 */
};

/* Weights have just been sent, which should change the output by about this variance. */
void arrival_expect(struct arrival *arrival, const struct hold_fit *before, double change);
/* Takes the next filtered row, and the fit to the old weights. */
bool arrival_shows(struct arrival *arrival, const struct hold_fit *before, const double *row);
void arrival_note(struct arrival *arrival, uint64_t sent, uint64_t now);
/* Something else may pass for an arrival. Were the next weights then sent before these had come,
 * each set would be taken for the next from then on. So it waits this long, whatever shows. */
uint64_t arrival_least_wait(const struct arrival *arrival);
/* By then any weights have arrived, whenever they were sent. */
uint64_t arrival_longest_wait(const struct arrival *arrival);
