/* Store buffering: each rank writes one cell and reads the other. All is atomic, so there is no race, and yet
 * both may read 0: accumulates keep their order only on one location.
 *
 * Outcomes: x=0 y=0 | x=0 y=1 | x=1 y=0 | x=1 y=1
 * With a flush between the two: x=0 y=1 | x=1 y=0 | x=1 y=1 */
#include "litmus.h"

int main(int argc, char **argv)
{
    static const int one = 1;
    int seen[2];
    (void)argv;
    litmus_begin(NULL);
    write_atomically(&one, 0, rank ? X : Y);
    if (argc > 1)
        MPI_Win_flush(0, win);
    seen[0] = read_atomically(0, rank ? Y : X);
    if (rank == 1)
        MPI_Send(seen, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Recv(seen + 1, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("x=%d y=%d\n", seen[0], seen[1]);
    }
    return litmus_end();
}
