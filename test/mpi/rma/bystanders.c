/* Completion waits for no other target and no other window. Rank 0 stops one rank, leaves work for it
 * outstanding, and resumes it only after every kind of call to a running rank has returned. */
/* ranks: 4 */
/* beyond the standard */
#include "cells.h"
#include "patience.h"

/* Fewer operations than a link queues, but 32 MiB: more than rings and sockets take. */
enum { OPERATIONS = 128, LONGS = 32768, SHORT_SENDS = 4096, SHORT_LONGS = 1000 };
enum { WORD = 2 * LONGS, COUNTER, CELLS };
enum load { SMALL, PUTS, STRIDED_PUTS, ACCUMULATES, GETS, LONG_SENDS, MANY_SENDS, ITS_GETS, LOADS };
static const char *const load_names[LOADS] = {"small operations", "puts",        "strided puts",
                                              "accumulates",      "gets",        "long sends",
                                              "short sends",      "its own gets"};

static int pids[4], leaders[4], stopped, running;
static long values[LONGS], fetched[LONGS];
static MPI_Request sends[SHORT_SENDS];
static MPI_Datatype strided;

static int count_sends(enum load load)
{
    return load == LONG_SENDS ? OPERATIONS : load == MANY_SENDS ? SHORT_SENDS : 0;
}

static void issue_load(const struct window *w, enum load load, int target, int operations)
{
    static long old;
    const MPI_Aint start = cell_at(w, target, 0);
    if (load == SMALL) {
        MPI_Put(values, 1, MPI_LONG, target, start, 1, MPI_LONG, w->win);
        MPI_Get(fetched, 1, MPI_LONG, target, cell_at(w, target, WORD), 1, MPI_LONG, w->win);
        MPI_Fetch_and_op(values, &old, MPI_LONG, target, cell_at(w, target, COUNTER), MPI_SUM, w->win);
    }
    for (int i = 0; i < operations; i++) {
        if (load == PUTS)
            MPI_Put(values, LONGS, MPI_LONG, target, start, LONGS, MPI_LONG, w->win);
        else if (load == STRIDED_PUTS)
            MPI_Put(values, LONGS, MPI_LONG, target, start, 1, strided, w->win);
        else if (load == ACCUMULATES)
            MPI_Accumulate(values, LONGS, MPI_LONG, target, start, LONGS, MPI_LONG, MPI_MAX, w->win);
        else if (load == GETS)
            MPI_Get(fetched, LONGS, MPI_LONG, target, start, LONGS, MPI_LONG, w->win);
        else if (load == ITS_GETS)
            MPI_Get(fetched, LONGS, MPI_LONG, target, start, 1, strided, w->win);
    }
}

static void step(const struct window *w, enum load load, const char *what)
{
    expect_end("%s, with rank %d running and rank %d stopped, behind %s on %s memory under %s", what, running,
               stopped, load_names[load], memory_names[w->memory], mode_names[w->mode]);
}

static void use_running_rank(const struct window *w)
{
    static long got[LONGS], mark;
    const MPI_Aint start = cell_at(w, running, 0), word = cell_at(w, running, WORD);
    MPI_Request requests[2];
    cell_put(w, running, WORD, ++mark);
    MPI_Get(got, 1, MPI_LONG, running, word, 1, MPI_LONG, w->win);
    MPI_Win_flush_local(running, w->win);
    EXPECT_EQUAL(got[0], mark);
    MPI_Raccumulate(&mark, 1, MPI_LONG, running, word, 1, MPI_LONG, MPI_SUM, w->win, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    EXPECT_EQUAL(cell_add(w, running, WORD, 1), 2 * mark);
    for (int dense = 0; dense < 2; dense++) {
        MPI_Datatype type = dense ? MPI_LONG : strided;
        MPI_Rput(values, LONGS, MPI_LONG, running, start, dense ? LONGS : 1, type, w->win, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Win_flush(running, w->win);
        memset(got, 0, sizeof got);
        MPI_Rget(got, LONGS, MPI_LONG, running, start, dense ? LONGS : 1, type, w->win, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        expect_bytes(w, "a put to the running rank", got, values, sizeof got);
    }
}

/* Nothing is outstanding to the stopped rank in the other window. */
static void pass_by(const struct window *w, const struct window *other, enum load load)
{
    step(w, load, "flushes and requests in the same window");
    use_running_rank(w);
    if (w->mode == LOCK_SHARED) {
        step(w, load, "an unlock in the same window");
        MPI_Put(values, 1, MPI_LONG, running, cell_at(w, running, WORD), 1, MPI_LONG, w->win);
        MPI_Win_unlock(running, w->win);
    }
    step(w, load, "an exclusive epoch in another window");
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, running, 0, other->win);
    use_running_rank(other);
    MPI_Win_unlock(running, other->win);
    step(w, load, "lock_all and its flushes in another window");
    MPI_Win_lock_all(0, other->win);
    MPI_Put(values, 1, MPI_LONG, running, cell_at(other, running, WORD), 1, MPI_LONG, other->win);
    MPI_Win_flush_local_all(other->win);
    MPI_Win_flush_all(other->win);
    MPI_Win_unlock_all(other->win);
    step(w, load, "a long message");
    MPI_Ssend(values, LONGS, MPI_LONG, running, 1, w->comm);
}

static void as_origin(struct window *w, const struct window *other, enum load load)
{
    if (w->mode == LOCK_ALL) {
        MPI_Win_lock_all(0, w->win);
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, stopped, 0, w->win);
        MPI_Win_lock(MPI_LOCK_SHARED, running, 0, w->win);
        cell_get(w, stopped, WORD);
    }
    /* Once all have left the barrier, none needs the stopped rank. */
    for (int peer = 1; peer < ranks; peer++)
        hear(w->comm, peer);
    stopped_pid = pids[stopped];
    if (load == ITS_GETS)
        tell(w->comm, stopped);
    else
        kill(stopped_pid, SIGSTOP);
    while (!is_stopped(stopped_pid))
        usleep(100);

    step(w, load, "issuing");
    if (load != ITS_GETS)
        issue_load(w, load, stopped, OPERATIONS);
    for (int i = 0; i < count_sends(load); i++)
        MPI_Isend(values, load == LONG_SENDS ? LONGS : SHORT_LONGS, MPI_LONG, stopped, 1, w->comm, &sends[i]);
    pass_by(w, other, load);

    step(w, load, "completion after the stop");
    kill(stopped_pid, SIGCONT);
    stopped_pid = 0;
    MPI_Waitall(count_sends(load), sends, MPI_STATUSES_IGNORE);
    w->mode == LOCK_ALL ? MPI_Win_unlock_all(w->win) : MPI_Win_unlock(stopped, w->win);
}

static void as_stopped_rank(const struct window *w, enum load load)
{
    if (load == ITS_GETS) {
        /* The answers pile up at rank 0. */
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win);
        cell_get(w, 0, WORD);
        hear(w->comm, 0);
        issue_load(w, load, 0, OPERATIONS);
        kill(getpid(), SIGSTOP);
        MPI_Win_unlock(0, w->win);
    }
    for (int i = 0; i < count_sends(load); i++) {
        MPI_Recv(fetched, LONGS, MPI_LONG, 0, 1, w->comm, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(fetched[SHORT_LONGS - 1], SHORT_LONGS);
    }
}

static void stop_one(struct window *w, const struct window *other, enum load load)
{
    static const long zeros[CELLS];
    /* Only rank 0 knows what hangs, and only it can resume the stopped rank. */
    alarm(0);
    if (rank == 0)
        step(w, load, "the preparation");
    window_fill(w, zeros);
    if (rank == 0)
        as_origin(w, other, load);
    else
        tell(w->comm, 0);
    if (rank == stopped)
        as_stopped_rank(w, load);
    if (rank == running)
        MPI_Recv(fetched, LONGS, MPI_LONG, 0, 1, w->comm, MPI_STATUS_IGNORE);
    MPI_Barrier(w->comm);
    const long *mine = window_hold(w);
    for (int i = 0; rank == stopped && load <= ACCUMULATES && i < (load == SMALL ? 1 : LONGS); i++)
        EXPECT_IN(w, mine[load == STRIDED_PUTS ? 2 * i : i] == values[i], "element %d of the %s is wrong", i,
                  load_names[load]);
    window_release(w);
}

/* The first long accumulate of a window may need all ranks. */
static void warm_up(const struct window *w)
{
    MPI_Win_lock_all(0, w->win);
    for (int target = 1; rank == 0 && target < ranks; target++)
        issue_load(w, ACCUMULATES, target, 1);
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(w->comm);
}

/* The memories and modes take turns, so that each load and each pair of ranks meets them all. */
static void with_loads(enum load first, enum load last)
{
    static const int pairs[][2] = {{1, 2}, {2, 1}, {2, 3}};
    struct window windows[] = {window_open(HEAP, CELLS * sizeof(long)),
                               window_open(ALLOCATED, CELLS * sizeof(long)),
                               window_open(DYNAMIC_HEAP, CELLS * sizeof(long))};
    for (int i = 0; i < LENGTH(windows); i++)
        warm_up(&windows[i]);
    for (enum load load = first; load <= last; load++) {
        for (int turn = 0; turn < (load == SMALL ? 18 : load < LONG_SENDS ? 6 : 3); turn++) {
            const int which = (turn + turn / 6 + (int)load) % LENGTH(windows), pair = turn % LENGTH(pairs);
            struct window *w = &windows[turn / 3 % 2 ? which : 0];
            stopped = pairs[pair][0];
            running = pairs[pair][1];
            w->mode = (turn + (int)load) % 2 ? LOCK_ALL : LOCK_SHARED;
            /* A rank that stops halfway through writing to a neighbour's ring blocks it. */
            if (load != ITS_GETS || (leaders[stopped] != leaders[0] && leaders[stopped] != leaders[running]))
                stop_one(w, &windows[w == windows ? 1 + turn % 2 : 0], load);
        }
    }
    for (int i = 0; i < LENGTH(windows); i++)
        window_close(&windows[i]);
}

static void small_operations(void)
{
    with_loads(SMALL, SMALL);
}

static void large_operations(void)
{
    with_loads(PUTS, GETS);
}

static void messages(void)
{
    with_loads(LONG_SENDS, MANY_SENDS);
}

static void stopped_origin(void)
{
    with_loads(ITS_GETS, ITS_GETS);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {{"small_operations", small_operations},
                                             {"large_operations", large_operations},
                                             {"messages", messages},
                                             {"stopped_origin", stopped_origin}};
    test_start(MPI_THREAD_SINGLE);
    EXPECT_EQUAL(ranks, LENGTH(pids));
    const bool reachable = gather_pids(pids);
    MPI_Allgather((int[]){node_leader()}, 1, MPI_INT, leaders, 1, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < LONGS; i++)
        values[i] = i + 1;
    MPI_Type_vector(LONGS, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    if (reachable)
        run_cases(cases, LENGTH(cases), argc > 1 ? argv[1] : NULL);
    MPI_Type_free(&strided);
    test_finish();
    return reachable ? 0 : 77;
}
