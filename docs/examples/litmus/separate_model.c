/* The separate model: a put is complete and a barrier has passed, yet the target's load reads its private
 * copy. Run it with --separate. The standard allows either value; Oriel updates the copy as late as it may.
 *
 * Outcomes: x=0
 * With MPI_Win_sync before the load: x=1 */
#include "litmus.h"

int main(int argc, char **argv)
{
    static const int one = 1;
    int *model, found;
    (void)argv;
    litmus_begin(NULL);
    if (rank == 0) {
        MPI_Put(&one, 1, MPI_INT, 1, X, 1, MPI_INT, win);
        MPI_Win_flush(1, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_get_attr(win, MPI_WIN_MODEL, &model, &found);
    if (argc > 1)
        MPI_Win_sync(win);
    if (rank == 1)
        printf("x=%d%s\n", cells[X], *model == MPI_WIN_SEPARATE ? "" : " in the unified model");
    return litmus_end();
}
