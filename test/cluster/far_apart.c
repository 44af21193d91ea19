/* Usage: far_apart start|end SECONDS
 * A program of sessions, whose last rank under srun is that late to start or to end. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void delay(char **argv, const char *when)
{
    if (!strcmp(argv[1], when) && atoi(getenv("SLURM_PROCID")) == atoi(getenv("SLURM_NTASKS")) - 1)
        sleep((unsigned)atoi(argv[2]));
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int ranks = 1;
    delay(argv, "start");
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "far apart", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, comm);
    printf("%d ranks\n", ranks);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    delay(argv, "end");
    return 0;
}
