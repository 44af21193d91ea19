/* Message passing: rank 0 puts data and raises a flag; rank 1 sees the flag and gets the data. Nothing orders
 * a put before a later operation. It is a data race, so the standard promises no value at all.
 *
 * Outcomes: data=0 | data=42
 * With a flush between the two: data=42 */
#include "litmus.h"

int main(int argc, char **argv)
{
    static const int data = 42, raised = 1;
    (void)argv;
    litmus_begin(NULL);
    if (rank == 0) {
        MPI_Put(&data, 1, MPI_INT, 1, X, 1, MPI_INT, win);
        if (argc > 1)
            MPI_Win_flush(1, win);
        write_atomically(&raised, 1, Y);
    } else if (rank == 1) {
        int seen;
        while (!read_atomically(1, Y))
            continue;
        MPI_Get(&seen, 1, MPI_INT, 1, X, 1, MPI_INT, win);
        MPI_Win_flush(1, win);
        printf("data=%d\n", seen);
    }
    return litmus_end();
}
