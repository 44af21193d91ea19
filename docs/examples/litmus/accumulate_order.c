/* Accumulate order: one rank replaces a cell with 1 and then with 2, under accumulate_ordering=none.
 *
 * Outcomes: x=1 | x=2
 * With the default ordering: x=2 */
#include "litmus.h"

int main(int argc, char **argv)
{
    static const int one = 1, two = 2;
    (void)argv;
    litmus_begin(argc > 1 ? NULL : "none");
    if (rank == 0) {
        write_atomically(&one, 1, X);
        write_atomically(&two, 1, X);
        MPI_Win_flush(1, win);
        printf("x=%d\n", read_atomically(1, X));
    }
    return litmus_end();
}
