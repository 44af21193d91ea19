/* A pipelined stencil, with notified RMA and with flags.
 *
 *     mpicc -O2 pipeline.c -o pipeline && mpiexec -n 4 ./pipeline [SWEEPS]
 *
 * Each point needs its upper, left and upper left neighbours. A rank has a band of columns, so it can compute
 * a row as soon as its left neighbour has handed over one number. The last rank hands the final corner back
 * to the first, which begins the next sweep with it. Little is computed, so the time is that of the
 * hand-overs. */
#include <mpi-ext.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 128, COLUMNS = 32 /* for each rank */, DEFAULT_SWEEPS = 50 };

/* Each row has a counter or a flag of its own, since nothing says that two operations arrive in order. */
static struct inbox {
    double numbers[ROWS];
    long flags[ROWS];
} * inbox;

static MPI_Win window;
static int rank, ranks;
static double grid[ROWS][1 + COLUMNS]; /* column 0 is the left neighbour's last */

static MPI_Aint flag_of(int row)
{
    return (MPI_Aint)(offsetof(struct inbox, flags) + (size_t)row * sizeof(long));
}

static void hand_over(bool notified, const double *number, int row)
{
    static const long one = 1;
    const int next = (rank + 1) % ranks;
    const MPI_Aint place = row * (MPI_Aint)sizeof *number;
    if (notified) {
        MPIX_Put_notify(number, 1, MPI_DOUBLE, next, place, 1, MPI_DOUBLE, row, window);
    } else {
        MPI_Put(number, 1, MPI_DOUBLE, next, place, 1, MPI_DOUBLE, window);
        MPI_Win_flush(next, window); /* or the flag could arrive first */
        MPI_Accumulate(&one, 1, MPI_LONG, next, flag_of(row), 1, MPI_LONG, MPI_SUM, window);
    }
    MPI_Win_flush_local(next, window);
}

/* Waits for the row's number of that sweep. They count from 1. */
static double take(bool notified, int row, long sweep)
{
    for (MPI_Count count = 0; notified && count < sweep;)
        MPIX_Win_get_notify_value(window, row, &count);
    for (long flag = 0; !notified && flag < sweep;) {
        MPI_Fetch_and_op(NULL, &flag, MPI_LONG, rank, flag_of(row), MPI_NO_OP, window);
        MPI_Win_flush(rank, window);
        MPI_Win_sync(window);
    }
    return inbox->numbers[row];
}

static void run_sweep(bool notified, long sweep)
{
    for (int row = 1; row < ROWS; row++) {
        if (rank > 0)
            grid[row][0] = take(notified, row, sweep);
        for (int column = 1; column <= COLUMNS; column++)
            grid[row][column] = grid[row - 1][column] + grid[row][column - 1] - grid[row - 1][column - 1];
        if (rank < ranks - 1)
            hand_over(notified, &grid[row][COLUMNS], row);
    }
    if (rank == ranks - 1)
        hand_over(notified, &grid[ROWS - 1][COLUMNS], 0);
    if (rank == 0)
        grid[0][0] = -take(notified, 0, sweep);
}

/* Rank 0 prints the time, and learns whether the corner is right. */
static bool measure(bool notified, long sweeps)
{
    for (int row = 0; row < ROWS; row++)
        grid[row][0] = row;
    for (int column = 0; column <= COLUMNS; column++)
        grid[0][column] = rank * COLUMNS + column;
    run_sweep(notified, 1); /* makes the connections */
    const double start = MPI_Wtime();
    for (long sweep = 2; sweep <= 1 + sweeps; sweep++)
        run_sweep(notified, sweep);
    const double each = (MPI_Wtime() - start) / (double)sweeps;
    /* The stencil telescopes: the last corner is the sum of the two beside it, less the first. */
    const bool right = rank > 0 || -grid[0][0] == (double)(1 + sweeps) * (ROWS - 1 + (double)ranks * COLUMNS);
    if (rank == 0)
        printf("%-9s %10.1f us for each sweep: %s\n", notified ? "notified" : "flags", 1e6 * each,
               right ? "right" : "WRONG");
    return right;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char *rest = "";
    const long sweeps = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_SWEEPS;
    if (argc > 2 || *rest || sweeps < 1 || sweeps > 1000000000) {
        if (rank == 0)
            fputs("pipeline: give a number of sweeps from 1 to 1000000000\n", stderr);
        MPI_Finalize();
        return 2;
    }
    MPI_Win_allocate(sizeof *inbox, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &inbox, &window);
    MPIX_Win_set_num_notify(window, MPI_INFO_NULL, ROWS);
    MPI_Win_lock_all(0, window);
    *inbox = (struct inbox){0};
    MPI_Win_sync(window);
    MPI_Barrier(MPI_COMM_WORLD);
    bool right = measure(true, sweeps);
    right &= measure(false, sweeps);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
