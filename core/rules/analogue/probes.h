/* Small random weights, and what the layer's answers to them show. Not real-time. */
#pragma once

#include "core/rules/analogue/curves.h"

#define MOST_PROBES 64

struct probes {
    struct hold holds[MOST_PROBES];
    size_t count, next_review;
    uint64_t draws;
    double size;
    double doubt; /* at the latest review */
};

/* Drops the answers so far. All zeros needs this too. */
void probes_restart(struct probes *probes);
void probes_draw(struct probes *probes, size_t nodes, float *weights);
/* The latest did not show. It may have been lost in noise or in a clipped output. */
void probes_resize(struct probes *probes);
/* Copies the hold. True if a review is due. */
bool probes_add(struct probes *probes, const struct hold *hold, const struct hold_fit *fit);

/* Each part is the caller's, to release with owner_free(). */
struct findings {
    struct dynamics dynamics;
    struct covariance *task;
    struct hold_fit *latest; /* NULL if none can be made */
    struct curves *curves;   /* NULL until they are known well enough to steer by */
};

struct findings probes_review(struct probes *probes);
