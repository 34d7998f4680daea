/* What the states say by themselves: their ranks, and which nodes are at fault. */
#pragma once

#include "core/capacity/record.h"
#include "core/jobs.h"

#define MAX_SPIKES 64

struct node_health {
    double deviation;
    bool dead;         /* it varies by no more than its rounding */
    bool coarse;       /* its offset leaves it few digits */
    double clipped;    /* the share of the frames that pile up at its least or greatest value */
    size_t duplicates; /* the first node that it follows, itself if none */
};

struct states {
    size_t rank; /* directions that vary by more than their rounding */
    bool fades;  /* into the rounding, which may therefore hide more */
    double effective_rank;
    struct node_health *nodes;

    /* An orthonormal basis of the centred states: [rows][stride], with `rank` columns. */
    size_t stride;
    float *basis;
    float *leverage;           /* [rows]: the square of each row of it */
    size_t spikes[MAX_SPIKES]; /* the rows whose leverage stands out most */
    size_t spike_count;
};

/* With fewer than two rows, it finds only the clipping. Release it with owner_free(). */
struct states *states_analyse(const struct record *record, const struct choice *choice,
                              const struct jobs *jobs);

struct stream_ranks {
    size_t kernel, generalisation;
};

/* The singular values of the streams' states, before and after their common ending, that exceed
 * a hundredth of the largest before it. */
struct stream_ranks states_stream_ranks(const struct record *record, const struct choice *choice,
                                        const struct jobs *jobs);
