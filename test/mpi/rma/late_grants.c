/* What happens while a lock is asked for and another rank still holds it. Naps only make that likely. */
/* ranks: 4 */
/* beyond the standard */
#include "calls.h"
#include "cells.h"
#include "patience.h"

enum { ORIGIN = 0, HOLDER = 1, OTHER = 3 };

/* ---- A rank's locks are granted in program order */

struct lock {
    const struct window *w;
    int target;
};

static void take(struct lock lock)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, lock.target, 0, lock.w->win);
}

static void give(struct lock lock)
{
    MPI_Win_unlock(lock.target, lock.w->win);
}

/* The holder of the first lock goes on to the second, which the origin must not have got ahead of it. */
static void second_waits_for_first(struct lock first, struct lock second, bool by_lock_all)
{
    static long mark;
    mark++;
    if (rank == HOLDER) {
        take(first);
        cell_get(first.w, first.target, 0);
        tell(MPI_COMM_WORLD, ORIGIN);
        nap(3);
        take(second);
        EXPECT(cell_get(second.w, second.target, 0) != mark, "the lock on %d came before that on %d",
               second.target, first.target);
        give(second);
        give(first);
    } else if (rank == ORIGIN) {
        hear(MPI_COMM_WORLD, HOLDER);
        take(first);
        if (by_lock_all)
            MPI_Win_lock_all(0, second.w->win);
        else
            take(second);
        cell_put(second.w, second.target, 0, mark);
        give(first);
        by_lock_all ? MPI_Win_unlock_all(second.w->win) : MPI_Win_unlock(second.target, second.w->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* All ranks move a unit from the first account to the second, which they touch first. */
static void transfers(struct lock first, struct lock second)
{
    enum { ROUNDS = 3 };
    long total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        take(first);
        take(second);
        const long to = cell_get(second.w, second.target, 2), from = cell_get(first.w, first.target, 1);
        cell_put(second.w, second.target, 2, to + 1);
        cell_put(first.w, first.target, 1, from - 1);
        give(round % 2 ? first : second);
        give(round % 2 ? second : first);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ORIGIN) {
        take(first);
        take(second);
        total = cell_get(second.w, second.target, 2) - cell_get(first.w, first.target, 1);
        EXPECT_EQUAL(total, 2 * ROUNDS * ranks);
        cell_put(first.w, first.target, 1, 0);
        cell_put(second.w, second.target, 2, 0);
        give(first);
        give(second);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void program_order(void)
{
    static const int pairs[][2] = {{2, 3}, {3, 2}, {2, 0}, {2, 1}, {1, 2}, {0, 2}, {2, 2}};
    struct window a = window_open(HEAP, 3 * sizeof(long)), b = window_open(ALLOCATED, 3 * sizeof(long));
    const struct window *windows[][2] = {{&a, &a}, {&b, &b}, {&a, &b}, {&b, &a}};
    for (int i = 0; i < LENGTH(windows); i++) {
        for (int j = 0; j < LENGTH(pairs); j++) {
            const struct lock first = {windows[i][0], pairs[j][0]}, second = {windows[i][1], pairs[j][1]};
            if (first.w == second.w && first.target == second.target)
                continue;
            expect_end("locking rank %d on %s memory, then rank %d on %s memory", first.target,
                       memory_names[first.w->memory], second.target, memory_names[second.w->memory]);
            second_waits_for_first(first, second, false);
            if (first.w != second.w)
                second_waits_for_first(first, second, true);
            transfers(first, second);
        }
    }
    window_close(&a);
    window_close(&b);
}

/* Under lock_all, an audit that reads two accounts in the order in which a transfer locks them neither
 * deadlocks with it nor sees half of it. */
static void audit_beside_transfer(struct window *w)
{
    for (long round = 1; round <= 4; round++) {
        const struct lock first = {w, round % 2 ? 2 : OTHER}, second = {w, round % 2 ? OTHER : 2};
        long seen[2] = {-1, -1};
        expect_end("an audit of %s memory, round %ld", memory_names[w->memory], round);
        if (rank == HOLDER) {
            take(first);
            cell_put(w, first.target, 0, round);
            tell(w->comm, ORIGIN);
            nap(3);
            take(second);
            cell_put(w, second.target, 0, round);
            give(first);
            give(second);
        } else if (rank == ORIGIN) {
            hear(w->comm, HOLDER);
            MPI_Win_lock_all(0, w->win);
            MPI_Get(&seen[0], 1, MPI_LONG, first.target, cell_at(w, first.target, 0), 1, MPI_LONG, w->win);
            MPI_Get(&seen[1], 1, MPI_LONG, second.target, cell_at(w, second.target, 0), 1, MPI_LONG, w->win);
            if (round > 2)
                MPI_Win_flush_all(w->win);
            MPI_Win_unlock_all(w->win);
            EXPECT_IN(w, seen[0] == round && seen[1] == round, "saw %ld and %ld", seen[0], seen[1]);
        }
        MPI_Barrier(w->comm);
    }
}

static void audit(void)
{
    on_main_memories(sizeof(long), audit_beside_transfer);
}

/* ---- MPI_Win_lock_all does not wait */

enum { FEW = 200, MANY = 1000, BLOCK = 20000 };
enum { ANSWER, SUM, SINGLES, STRIDED = SINGLES + MANY, CELLS = STRIDED + 2 * BLOCK };
enum ending { BY_WAIT, BY_TEST, BY_FLUSH, BY_FLUSH_LOCAL, BY_UNLOCK, OVERFLOWING, ENDINGS };

static long image[CELLS];

static void issue_behind_holder(const struct window *w, int target, enum ending ending)
{
    static long values[BLOCK];
    long answer = 0;
    int done = 0;
    MPI_Datatype strided;
    MPI_Request request;
    for (int i = 0; i < BLOCK; i++)
        values[i] = i + 1;
    hear(w->comm, HOLDER);
    MPI_Win_lock_all(0, w->win);
    MPI_Type_vector(BLOCK, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    MPI_Put(values, BLOCK, MPI_LONG, target, cell_at(w, target, STRIDED), 1, strided, w->win);
    MPI_Type_free(&strided);
    MPI_Rget(&answer, 1, MPI_LONG, target, cell_at(w, target, ANSWER), 1, MPI_LONG, w->win, &request);
    for (int i = 0; i < 3; i++)
        MPI_Accumulate(&values[i], 1, MPI_LONG, target, cell_at(w, target, SUM), 1, MPI_LONG, MPI_REPLACE,
                       w->win);
    for (int i = 0; i < (ending == OVERFLOWING ? MANY : FEW); i++) {
        MPI_Put(&values[i], 1, MPI_LONG, target, cell_at(w, target, SINGLES + i), 1, MPI_LONG, w->win);
        if (i != FEW - 1)
            continue;
        cell_put(w, OTHER, ANSWER, 7);
        EXPECT_EQUAL(cell_get(w, OTHER, ANSWER), 7);
        EXPECT_EQUAL(cell_get(w, ORIGIN, ANSWER), 0);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        EXPECT_IN(w, !done, "a get from rank %d completed under another's exclusive lock", target);
        tell(w->comm, HOLDER);
    }
    if (ending == BY_FLUSH)
        MPI_Win_flush(target, w->win);
    else if (ending == BY_FLUSH_LOCAL)
        MPI_Win_flush_local_all(w->win);
    else if (ending == BY_UNLOCK)
        MPI_Win_unlock_all(w->win);
    else if (ending == BY_TEST)
        while (!done)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    else
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_IN(w, answer == 42, "the get gave %ld with ending %d, not the holder's last value", answer,
              ending);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (ending != BY_UNLOCK)
        MPI_Win_unlock_all(w->win);
}

static void hold_until_told(const struct window *w, int target)
{
    static long seen[CELLS];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    cell_put(w, target, ANSWER, 0);
    tell(w->comm, ORIGIN);
    hear(w->comm, ORIGIN);
    nap(2);
    MPI_Get(seen, CELLS, MPI_LONG, target, cell_at(w, target, 0), CELLS, MPI_LONG, w->win);
    MPI_Win_flush(target, w->win);
    expect_bytes(w, "memory under an exclusive lock", seen, image, sizeof image);
    cell_put(w, target, ANSWER, 42);
    MPI_Win_unlock(target, w->win);
}

static void queue_on(struct window *w)
{
    w->mode = LOCK_ALL;
    for (int target = HOLDER; target <= 2; target++) {
        for (enum ending ending = 0; ending < ENDINGS; ending++) {
            expect_end("operations under lock_all on %s memory while rank %d is locked, with ending %d",
                       memory_names[w->memory], target, ending);
            memset(image, 0, sizeof image);
            window_fill(w, image);
            if (rank == ORIGIN)
                issue_behind_holder(w, target, ending);
            else if (rank == HOLDER)
                hold_until_told(w, target);
            MPI_Barrier(w->comm);
            image[ANSWER] = rank == target ? 42 : rank == OTHER ? 7 : 0;
            image[SUM] = rank == target ? 3 : 0;
            for (int i = 0; rank == target && i < BLOCK; i++) {
                image[STRIDED + 2 * i] = i + 1;
                if (i < (ending == OVERFLOWING ? MANY : FEW))
                    image[SINGLES + i] = i + 1;
            }
            window_expect(w, "queued operations", image);
        }
    }
}

static void queued_operations(void)
{
    on_main_memories(sizeof image, queue_on);
}

/* Each kind of epoch comes and goes inside the other. */
static void leave_untouched(struct window *w)
{
    for (int turn = 0; turn < 4; turn++) {
        const int outer = turn % 2 ? ORIGIN : HOLDER, inner = ORIGIN + HOLDER - outer;
        const int target = rank == ORIGIN ? OTHER : HOLDER + turn / 2;
        expect_end("lock_all beside an exclusive lock on %s memory, turn %d", memory_names[w->memory], turn);
        if (rank == inner)
            hear(w->comm, outer);
        if (rank == inner || rank == outer) {
            epoch_open(w, rank == ORIGIN ? LOCK_ALL : LOCK_EXCLUSIVE, target);
            const long count = cell_add(w, target, 0, 1);
            EXPECT_EQUAL(count, rank == ORIGIN ? turn : turn % 2);
            MPI_Win_flush_all(w->win);
            MPI_Win_flush_local_all(w->win);
            if (rank == outer) {
                tell(w->comm, inner);
                hear(w->comm, inner);
            }
            rank == ORIGIN ? MPI_Win_unlock_all(w->win) : MPI_Win_unlock(target, w->win);
        }
        if (rank == inner)
            tell(w->comm, outer);
        MPI_Barrier(w->comm);
    }
}

static void untouched_rank(void)
{
    on_main_memories(sizeof(long), leave_untouched);
}

/* ---- A region that is detached before the grant is gone */

enum completion { AT_UNLOCK, AT_FLUSH, AT_WAIT, COMPLETIONS };

static int class_of(int error)
{
    MPI_Error_class(error, &error);
    return error;
}

static void access_detached(const struct window *w, enum call call, enum completion completion, int target)
{
    long value = 5, result = -1, zero = 0;
    struct operation o = operation_on(w, call, target, 0, 1, MPI_LONG, &value, &result);
    MPI_Request request;
    o.compare = &zero;
    o.form = completion == AT_WAIT ? REQUEST : PLAIN;
    EXPECT_EQUAL(w->mode == LOCK_ALL ? MPI_Win_lock_all(0, w->win)
                                     : MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w->win),
                 MPI_SUCCESS);
    int error = issue(&o, w->win, &request);
    if (!error && completion != AT_UNLOCK)
        error = completion == AT_WAIT ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Win_flush(target, w->win);
    const int at_unlock = w->mode == LOCK_ALL ? MPI_Win_unlock_all(w->win) : MPI_Win_unlock(target, w->win);
    if (!error && completion == AT_UNLOCK)
        error = at_unlock;
    EXPECT_IN(w, class_of(error) == MPI_ERR_RMA_RANGE, "%s at rank %d gave class %d by completion %d",
              call_names[call], target, class_of(error), completion);
    EXPECT_IN(w, result == -1, "%s fetched %ld from a detached region", call_names[call], result);
}

/* An origin that has used the region before may believe that it is still there. */
static void detach_before_grant(struct window *w, enum call call, enum completion completion, int target,
                                bool known)
{
    expect_end("%s of a detached region of %s memory at rank %d, %s, completion %d", call_names[call],
               memory_names[w->memory], target, mode_names[w->mode], completion);
    if (rank == ORIGIN) {
        hear(w->comm, target);
        if (known) {
            EXPECT_EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, w->win), MPI_SUCCESS);
            EXPECT_EQUAL(cell_get(w, target, 0), 0);
            EXPECT_EQUAL(MPI_Win_unlock(target, w->win), MPI_SUCCESS);
        }
        tell(w->comm, target);
        hear(w->comm, target);
        access_detached(w, call, completion, target);
        tell(w->comm, target);
    } else if (rank == target) {
        tell(w->comm, ORIGIN);
        hear(w->comm, ORIGIN);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, w->win);
        tell(w->comm, ORIGIN);
        nap(2);
        EXPECT_EQUAL(MPI_Win_detach(w->win, w->base), MPI_SUCCESS);
        MPI_Win_unlock(rank, w->win);
        hear(w->comm, ORIGIN);
        EXPECT_IN(w, *(long *)w->base == 0, "%s changed a detached region", call_names[call]);
        EXPECT_EQUAL(MPI_Win_attach(w->win, w->base, (MPI_Aint)w->bytes), MPI_SUCCESS);
    }
}

static void detached_region(void)
{
    for (enum memory memory = DYNAMIC_ALLOC_MEM; memory <= DYNAMIC_HEAP; memory++) {
        struct window w = window_open(memory, sizeof(long));
        MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
        for (int turn = 0; turn < 3 * CALLS * COMPLETIONS; turn++) {
            const enum call call = turn % CALLS;
            const enum completion completion = turn / CALLS % COMPLETIONS;
            const int variant = turn / CALLS / COMPLETIONS;
            /* A request of the other calls completes only locally. */
            if (completion == AT_WAIT && call != GET && call != GET_ACCUMULATE)
                continue;
            w.mode = variant ? LOCK_ALL : LOCK_SHARED;
            detach_before_grant(&w, call, completion, 1 + (int)((call + completion + memory) % 2),
                                variant < 2);
        }
        MPI_Barrier(w.comm);
        window_close(&w);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {{"program_order", program_order},
                                             {"audit", audit},
                                             {"queued_operations", queued_operations},
                                             {"untouched_rank", untouched_rank},
                                             {"detached_region", detached_region}};
    test_start(MPI_THREAD_SINGLE);
    run_cases(cases, LENGTH(cases), argc > 1 ? argv[1] : NULL);
    return test_finish();
}
