/* Work that has been started goes on while its ranks do nothing but poll a window, or are busy in MPI. */
/* ranks: 3 */
/* beyond the standard */
#include "calls.h"
#include "cells.h"
#include "patience.h"

/* ---- Operations that were completed only locally */

enum completion { BY_FLUSH_LOCAL, BY_FLUSH_LOCAL_ALL, BY_WAIT, COMPLETIONS };
enum { ROUNDS = 4 * COMPLETIONS, BURST = 4, CELLS = POLLS * ROUNDS * BURST };

/* A lone operation may travel otherwise than the last of a burst. The flag is the first cell. */
static void raise_flag(const struct window *w, int target, int flag, int round)
{
    static long one = 1;
    const enum completion completion = round % COMPLETIONS;
    for (int cell = flag + (round / COMPLETIONS < 2 ? 0 : BURST - 1); cell >= flag; cell--) {
        struct operation o = operation_on(w, round % 2 ? PUT : ACCUMULATE, target,
                                          (size_t)cell * sizeof(long), 1, MPI_LONG, &one, NULL);
        o.form = completion == BY_WAIT ? REQUEST : PLAIN;
        MPI_Request request;
        issue(&o, w->win, &request);
        if (completion == BY_WAIT)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (completion == BY_FLUSH_LOCAL)
        MPI_Win_flush_local(target, w->win);
    else if (completion == BY_FLUSH_LOCAL_ALL)
        MPI_Win_flush_local_all(w->win);
}

static void signal_each_other(struct window *w)
{
    const int partner = 1 - rank;
    for (enum poll style = 0; rank < 2 && style < POLLS; style++) {
        MPI_Win_lock(MPI_LOCK_SHARED, partner, 0, w->win);
        poll_begin(w, style, rank);
        for (int round = 0; round < ROUNDS; round++) {
            const int flag = ((int)style * ROUNDS + round) * BURST;
            long seen;
            expect_end("polling %s memory by %s, in round %d", memory_names[w->memory], poll_names[style],
                       round);
            raise_flag(w, partner, flag, round);
            while (!(seen = poll_cell(w, style, rank, flag)))
                continue;
            EXPECT_EQUAL(seen, 1);
        }
        poll_end(w, style, rank);
        MPI_Win_unlock(partner, w->win);
    }
    alarm(0);
}

static void local_completion(void)
{
    on_main_memories(CELLS * sizeof(long), signal_each_other);
}

/* ---- Nonblocking collectives and messages */

enum work { REDUCTION, USER_REDUCTION, BARRIER, RECEIVE, WORKS };
enum { VALUES = 20000 };

/* No helper thread may call this. */
static void add_longs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((long *)inout)[i] += ((long *)in)[i];
}

/* The others start after rank 0, and raise its flag once their part is complete. */
static void poll_beside(const struct window *w, enum work work, enum poll style, int target, long flag)
{
    static long values[VALUES];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Op op;
    MPI_Op_create(add_longs, 1, &op);
    values[VALUES - 1] = rank + 1;
    if (rank != 0)
        hear(w->comm, 0);
    if (work == BARRIER)
        MPI_Ibarrier(w->comm, &request);
    else if (work != RECEIVE)
        MPI_Iallreduce(MPI_IN_PLACE, values, VALUES, MPI_LONG, work == REDUCTION ? MPI_SUM : op, w->comm,
                       &request);
    else if (rank == 0)
        MPI_Irecv(values, VALUES, MPI_LONG, 1, 1, w->comm, &request);
    else if (rank == 1)
        MPI_Issend(values, VALUES, MPI_LONG, 0, 1, w->comm, &request);

    if (rank == 0) {
        poll_begin(w, style, target);
        for (int peer = 1; peer < ranks; peer++)
            tell(w->comm, peer);
        while (poll_cell(w, style, target, 0) != flag)
            continue;
        poll_end(w, style, target);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank != 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w->win);
        cell_add(w, target, 0, 1);
        MPI_Win_unlock(target, w->win);
    } else if (work != BARRIER) {
        EXPECT_EQUAL(values[VALUES - 1], work == RECEIVE ? 2 : ranks * (ranks + 1) / 2);
    }
    MPI_Op_free(&op);
}

static void advance_while_polling(struct window *w)
{
    for (int target = 0; target < 2; target++) {
        long flag = 0;
        for (enum poll style = 0; style < (target == 0 ? POLL_LOAD : POLL_SYNC); style++) {
            for (enum work work = 0; work < WORKS; work++) {
                /* Each kind of work meets each style on one memory at least. */
                if (work != USER_REDUCTION && (work + style + w->memory / 2) % 3)
                    continue;
                expect_end("work of kind %d while rank 0 polls %s memory of rank %d by %s", work,
                           memory_names[w->memory], target, poll_names[style]);
                flag += ranks - 1;
                poll_beside(w, work, style, target, flag);
            }
        }
    }
}

static void collectives(void)
{
    static const enum memory memories[] = {ALLOCATED, HEAP, DYNAMIC_HEAP};
    for (int i = 0; i < LENGTH(memories); i++) {
        struct window w = window_open(memories[i], sizeof(long));
        advance_while_polling(&w);
        window_close(&w);
    }
}

/* ---- A target that is busy in MPI */

enum task { GETTING, ACCUMULATING, PACKING, TASKS };
enum { LONGS = 1 << 20, TURNS = 2 * LONGS, FINISHED, BUSY_CELLS };
enum { TRIPS = 9, MOST_TURNS = 24 };

static void stay_busy(const struct window *w, enum task task)
{
    long *copy = zeroed(LONGS * sizeof(long));
    MPI_Datatype strided;
    MPI_Type_vector(LONGS, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    volatile long *cells = w->base;
    while (cells[FINISHED] == task) {
        if (task == GETTING)
            MPI_Get(copy, LONGS, MPI_LONG, rank, 0, 1, strided, w->win);
        else if (task == ACCUMULATING)
            MPI_Accumulate(copy, LONGS, MPI_LONG, rank, 0, 1, strided, MPI_SUM, w->win);
        else
            MPI_Pack(w->base, 1, strided, copy, LONGS * sizeof(long), &(int){0}, w->comm);
        if (task != PACKING)
            MPI_Win_flush(rank, w->win);
        cells[TURNS]++;
    }
    MPI_Type_free(&strided);
    free(copy);
}

/* The target numbers its long calls, so each answer tells how many it made during the round trip. */
static void busy_target(void)
{
    struct window w = window_open(HEAP, rank == 1 ? BUSY_CELLS * sizeof(long) : 0);
    epoch_open(&w, LOCK_ALL, 1);
    for (enum task task = 0; task < TASKS; task++) {
        expect_end("operations on a target that is busy with task %d", task);
        if (rank == 1) {
            stay_busy(&w, task);
        } else if (rank == 0) {
            long turns[TRIPS], last = cell_get(&w, 1, TURNS);
            for (const long first = last; last < first + 2;)
                last = cell_get(&w, 1, TURNS);
            for (int trip = 0; trip < TRIPS; trip++) {
                usleep(500); /* so that no two are served in one go */
                turns[trip] = cell_get(&w, 1, TURNS) - last;
                last += turns[trip];
            }
            cell_add(&w, 1, FINISHED, 1);
            const long usual = median(turns, TRIPS);
            EXPECT(usual <= MOST_TURNS, "most operations waited for %ld long calls of task %d", usual, task);
        }
        MPI_Barrier(w.comm);
    }
    epoch_close(&w, 1);
    window_close(&w);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"local_completion", local_completion}, {"collectives", collectives}, {"busy_target", busy_target}};
    test_start(MPI_THREAD_SINGLE);
    run_cases(cases, LENGTH(cases), argc > 1 ? argv[1] : NULL);
    return test_finish();
}
