/* Windows as arrays of longs, and the ways in which programs poll one of them. */
#ifndef ORIEL_TEST_CELLS_H
#define ORIEL_TEST_CELLS_H

#include "window.h"

#include <sched.h>

/* Makes no MPI call, unlike window_at. */
static inline MPI_Aint cell_at(const struct window *w, int target, int cell)
{
    return w->starts[target] + cell * (MPI_Aint)sizeof(long);
}

/* These three complete their operation, so the lock on the target is held when they return. */
static inline long cell_get(const struct window *w, int target, int cell)
{
    long value = -1;
    MPI_Get(&value, 1, MPI_LONG, target, cell_at(w, target, cell), 1, MPI_LONG, w->win);
    MPI_Win_flush(target, w->win);
    return value;
}

static inline void cell_put(const struct window *w, int target, int cell, long value)
{
    MPI_Put(&value, 1, MPI_LONG, target, cell_at(w, target, cell), 1, MPI_LONG, w->win);
    MPI_Win_flush(target, w->win);
}

static inline long cell_add(const struct window *w, int target, int cell, long amount)
{
    long old = -1;
    MPI_Fetch_and_op(&amount, &old, MPI_LONG, target, cell_at(w, target, cell), MPI_SUM, w->win);
    MPI_Win_flush(target, w->win);
    return old;
}

/* The last two serve only a rank's own part. */
enum poll {
    POLL_FLUSH,
    POLL_FLUSH_LOCAL,
    POLL_FLUSH_ALL,
    POLL_FLUSH_LOCAL_ALL,
    POLL_WAIT,
    POLL_TEST,
    POLL_LOCK,
    POLL_SYNC,
    POLL_LOAD,
    POLLS
};
static const char *const poll_names[POLLS] = {
    "fetch and flush",           "fetch and flush_local", "fetch and flush_all",
    "fetch and flush_local_all", "Rget and Wait",         "Rget and Test",
    "lock, get and unlock",      "Win_sync and loads",    "plain loads"};

static inline void poll_begin(const struct window *w, enum poll style, int target)
{
    if (style != POLL_LOCK)
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w->win);
}

static inline void poll_end(const struct window *w, enum poll style, int target)
{
    if (style != POLL_LOCK)
        MPI_Win_unlock(target, w->win);
}

static inline long poll_cell(const struct window *w, enum poll style, int target, int cell)
{
    const MPI_Aint at = cell_at(w, target, cell);
    long seen = 0;
    if (style >= POLL_SYNC) {
        style == POLL_SYNC ? MPI_Win_sync(w->win) : sched_yield();
        return ((volatile long *)w->base)[cell];
    }
    if (style == POLL_LOCK) {
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w->win);
        MPI_Get(&seen, 1, MPI_LONG, target, at, 1, MPI_LONG, w->win);
        MPI_Win_unlock(target, w->win);
    } else if (style >= POLL_WAIT) {
        MPI_Request request;
        MPI_Rget(&seen, 1, MPI_LONG, target, at, 1, MPI_LONG, w->win, &request);
        for (int done = 0; !done;)
            if (style == POLL_TEST)
                MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            else
                done = MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    } else {
        MPI_Fetch_and_op(NULL, &seen, MPI_LONG, target, at, MPI_NO_OP, w->win);
        if (style == POLL_FLUSH)
            MPI_Win_flush(target, w->win);
        else if (style == POLL_FLUSH_LOCAL)
            MPI_Win_flush_local(target, w->win);
        else
            style == POLL_FLUSH_ALL ? MPI_Win_flush_all(w->win) : MPI_Win_flush_local_all(w->win);
    }
    return seen;
}

#endif
