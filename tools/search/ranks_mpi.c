#include <glib.h>
#include <mpi.h>

#include "tools/search/workers.h"

bool ranks_join(struct ranks *ranks, struct error *error)
{
    *ranks = (struct ranks){.count = 1};
    if (!ranks_launched())
        return true;
    int provided;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        return error_runtime(error, "MPI did not start; try the same command without mpirun");
    MPI_Comm_rank(MPI_COMM_WORLD, &ranks->self);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks->count);
    return true;
}

void ranks_leave(void)
{
    if (ranks_launched())
        MPI_Finalize();
}

void ranks_send(int rank, const json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT | JSON_ENCODE_ANY);
    MPI_Send(text, (int)strlen(text), MPI_CHAR, rank, 0, MPI_COMM_WORLD);
    free(text);
}

json_t *ranks_poll(int *sender)
{
    int arrived, size;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &arrived, &status);
    if (!arrived)
        return NULL;
    MPI_Get_count(&status, MPI_CHAR, &size);
    g_autofree char *text = g_malloc(size);
    *sender = status.MPI_SOURCE;
    MPI_Recv(text, size, MPI_CHAR, *sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return json_loadb(text, size, JSON_DECODE_ANY, NULL);
}
