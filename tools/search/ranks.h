/* The processes of a search under mpirun. Rank 0 leads it, and the others evaluate what it sends.
 * Only the main thread calls these. */
#pragma once

#include <jansson.h>
#include <stdlib.h>

#include "core/basics.h"
#include "core/error.h"

struct ranks {
    int self, count;
    bool joined;
};

/* Without a launcher, this is rank 0 of 1 and MPI is never started. */
bool ranks_join(struct ranks *ranks, struct error *error);
void ranks_leave(const struct ranks *ranks);

void ranks_send(int rank, const json_t *message);
/* A message that has arrived, or NULL. MPI's own waiting would keep a core busy. */
json_t *ranks_poll(int *sender);

static inline bool ranks_launched(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}
