/* For a build without MPI: there is never another rank to talk to. */
#include "tools/search/workers.h"

bool ranks_join(struct ranks *ranks, struct error *error)
{
    *ranks = (struct ranks){.count = 1};
    if (ranks_launched())
        return error_input(error, "this build has no MPI, so every rank would do the whole search; "
                                  "build with -Dmpi=enabled, or run without mpirun");
    return true;
}

void ranks_leave(void)
{
}

void ranks_send(int rank, const json_t *message)
{
    (void)rank;
    (void)message;
}

json_t *ranks_poll(int *sender)
{
    *sender = 0;
    return NULL;
}
