/* What the litmus programs share: ranks that each have two integers that start at 0, and one passive epoch.
 * A program's first argument, if it has one, asks for the variant that forbids the surprising outcome. */
#ifndef LITMUS_H
#define LITMUS_H

#include <mpi.h>
#include <stdio.h>

enum { X, Y };

static int rank, *cells;
static MPI_Win win;

static inline void litmus_begin(const char *accumulate_ordering)
{
    MPI_Info info;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info_create(&info);
    if (accumulate_ordering)
        MPI_Info_set(info, "accumulate_ordering", accumulate_ordering);
    MPI_Win_allocate(2 * sizeof(int), sizeof(int), info, MPI_COMM_WORLD, &cells, &win);
    MPI_Info_free(&info);
    MPI_Win_lock_all(0, win);
    cells[X] = cells[Y] = 0;
    MPI_Win_sync(win);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The value must outlive the operation. */
static inline void write_atomically(const int *value, int target, int cell)
{
    MPI_Accumulate(value, 1, MPI_INT, target, cell, 1, MPI_INT, MPI_REPLACE, win);
}

static inline int read_atomically(int target, int cell)
{
    int value;
    MPI_Fetch_and_op(NULL, &value, MPI_INT, target, cell, MPI_NO_OP, win);
    MPI_Win_flush(target, win);
    return value;
}

static inline int litmus_end(void)
{
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}

#endif
