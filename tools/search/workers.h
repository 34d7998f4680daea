/* The threads of this process and the other ranks, as one pool that evaluates candidates. */
#pragma once

#include "tools/search/evaluator.h"

/* The processes of a search under mpirun. Rank 0 leads it, and the others evaluate what it sends.
 * Only the main thread calls these. */
struct ranks {
    int self, count;
};

/* Without a launcher, this is rank 0 of 1 and MPI is never started. */
bool ranks_join(struct ranks *ranks, struct error *error);
void ranks_leave(void);

void ranks_send(int rank, const json_t *message);
/* A message that has arrived, or NULL. MPI's own waiting would keep a core busy. */
json_t *ranks_poll(int *sender);

static inline bool ranks_launched(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

struct job {
    size_t index;
    json_t *candidate;
    bool tuning;
    json_t *result;     /* NULL if the search cannot go on, */
    struct error error; /* and then why */
};

struct workers;

struct workers *workers_new(const struct search *search, const struct ranks *ranks);
/* Once, before any job. */
bool workers_add_threads(struct workers *workers, size_t threads, struct error *error);
/* All jobs must have come back. The other ranks are told to leave. */
void workers_free(struct workers *workers);

bool workers_have_room(const struct workers *workers);
void workers_start(struct workers *workers, struct job *job);
/* A finished job, or NULL after a short wait. */
struct job *workers_collect(struct workers *workers);

/* The whole life of any rank but the first. */
void workers_serve(const struct search *search);
