/* Put, then get, of one cell by one rank. MPI_Win_flush_local frees the buffer, but the put may still be
 * under way. It is a data race, so the standard promises no value at all.
 *
 * Outcomes: x=0 | x=1
 * With MPI_Win_flush: x=1 */
#include "litmus.h"

int main(int argc, char **argv)
{
    int value = 1;
    (void)argv;
    litmus_begin(NULL);
    if (rank == 0) {
        MPI_Put(&value, 1, MPI_INT, 1, X, 1, MPI_INT, win);
        if (argc > 1)
            MPI_Win_flush(1, win);
        else
            MPI_Win_flush_local(1, win);
        MPI_Get(&value, 1, MPI_INT, 1, X, 1, MPI_INT, win);
        MPI_Win_flush(1, win);
        printf("x=%d\n", value);
    }
    return litmus_end();
}
