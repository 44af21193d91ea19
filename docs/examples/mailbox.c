/* The tutorial's program. Rank 0 leaves a letter in rank 1's mailbox and raises the flag. It has a bug. */
#include <mpi.h>
#include <stdio.h>

enum { LETTER, FLAG };

int main(int argc, char **argv)
{
    int rank, *box, letter = 42, flag = 1;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &box, &win);
    MPI_Win_set_name(win, "mailbox");
    MPI_Win_lock_all(0, win);
    box[LETTER] = box[FLAG] = 0;
    MPI_Win_sync(win);
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == 0) {
        MPI_Put(&letter, 1, MPI_INT, 1, LETTER, 1, MPI_INT, win);
        MPI_Accumulate(&flag, 1, MPI_INT, 1, FLAG, 1, MPI_INT, MPI_REPLACE, win);
    } else if (rank == 1) {
        do {
            MPI_Fetch_and_op(NULL, &flag, MPI_INT, 1, FLAG, MPI_NO_OP, win);
            MPI_Win_flush(1, win);
        } while (!flag);
        MPI_Win_sync(win);
        printf("the letter says %d\n", box[LETTER]);
    }

    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
