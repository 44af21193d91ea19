/* Independent reads of independent writes (IRIW), on 4 ranks: two write a cell each, and two read both. A
 * rank's reads of different cells are not ordered, so the readers can disagree about which write came first.
 *
 * Outcomes: all 16, among them x=1 y=0 y=1 x=0
 * With a flush between a rank's reads: the other 15 */
#include "litmus.h"

int main(int argc, char **argv)
{
    static const int one = 1;
    int seen[2];
    (void)argv;
    litmus_begin(NULL);
    const int first = rank % 2 ? Y : X, second = rank % 2 ? X : Y;
    if (rank < 2) {
        write_atomically(&one, first, first);
    } else {
        MPI_Fetch_and_op(NULL, &seen[0], MPI_INT, first, first, MPI_NO_OP, win);
        if (argc > 1)
            MPI_Win_flush(first, win);
        MPI_Fetch_and_op(NULL, &seen[1], MPI_INT, second, second, MPI_NO_OP, win);
        MPI_Win_flush_all(win);
        printf("%c=%d %c=%d\n", "xy"[first], seen[0], "xy"[second], seen[1]);
    }
    return litmus_end();
}
