/* Makes calls that other libraries build from further MPI calls. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int value = 1, sum, *base;
    MPI_Comm copy, grid;
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Cart_create(copy, 1, (int[]){2}, (int[]){1}, 0, &grid);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, grid);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Win_allocate(sizeof value, 1, MPI_INFO_NULL, copy, &base, &win);
    MPI_Win_lock_all(0, win);
    MPI_Fetch_and_op(&value, &sum, MPI_INT, 0, 0, MPI_NO_OP, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Comm_disconnect(&grid);
    MPI_Comm_free(&copy);
    return MPI_Finalize();
}
