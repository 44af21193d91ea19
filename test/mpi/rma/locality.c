/* In a window on one node, nothing on mapped memory waits for the progress lock. Each rank has a thread
 * that holds it throughout: its MPI_Pack faults on the buffer, and the signal handler does not return. */
/* ranks: 3 */
/* paths: node */
/* threads */
/* beyond the standard */
#include "cells.h"
#include "patience.h"

#include <pthread.h>
#include <sys/mman.h>

enum { LONGS = 600, ROUNDS = 20 };
enum { SPLIT = LONGS + 2, WORD = 2 * LONGS, COUNTER, CELLS };

static struct {
    pthread_t thread;
    char *page;
    size_t bytes;
    atomic_bool stuck, released;
} holder;

static MPI_Comm node;
static MPI_Group everyone;
static MPI_Datatype strided;

static void stay_in_fault(int number, siginfo_t *fault, void *context)
{
    (void)context;
    if ((uintptr_t)fault->si_addr - (uintptr_t)holder.page >= holder.bytes) {
        signal(number, SIG_DFL);
        return;
    }
    for (holder.stuck = true; !holder.released;)
        nap(1);
    mprotect(holder.page, holder.bytes, PROT_READ);
}

static void *pack_page(void *unused)
{
    char packed[64];
    MPI_Pack(holder.page, sizeof packed, MPI_BYTE, packed, sizeof packed, &(int){0}, MPI_COMM_SELF);
    return unused;
}

static void seize_lock(void)
{
    holder.stuck = holder.released = false;
    EXPECT_EQUAL(mprotect(holder.page, holder.bytes, PROT_NONE), 0);
    EXPECT_EQUAL(pthread_create(&holder.thread, NULL, pack_page, NULL), 0);
    while (!holder.stuck)
        usleep(100);
}

static void release_lock(void)
{
    holder.released = true;
    pthread_join(holder.thread, NULL);
}

static void open_epoch(const struct window *w)
{
    if (w->mode == FENCE) {
        MPI_Win_fence(0, w->win);
    } else if (w->mode == PSCW) {
        MPI_Win_post(everyone, 0, w->win);
        MPI_Win_start(everyone, 0, w->win);
    } else if (w->mode == LOCK_ALL) {
        MPI_Win_lock_all(0, w->win);
    } else {
        MPI_Win_lock(w->mode == LOCK_SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, w->next, 0, w->win);
    }
}

static void close_epoch(const struct window *w, int turn)
{
    if (w->mode == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    } else if (w->mode == PSCW) {
        MPI_Win_complete(w->win);
        for (int done = 0; !done; sched_yield())
            if (turn % 2)
                MPI_Win_test(w->win, &done);
            else
                done = MPI_Win_wait(w->win) == MPI_SUCCESS;
    } else {
        MPI_Win_flush_local(w->next, w->win);
        MPI_Win_flush_local_all(w->win);
        MPI_Win_flush(w->next, w->win);
        MPI_Win_flush_all(w->win);
        MPI_Win_sync(w->win);
        w->mode == LOCK_ALL ? MPI_Win_unlock_all(w->win) : MPI_Win_unlock(w->next, w->win);
    }
}

/* Each rank is the only one to touch the next rank's part. */
static void operate(const struct window *w, int count, MPI_Datatype type, int longs)
{
    long values[LONGS], before[LONGS], after[LONGS], word = 5, old[2], last;
    MPI_Request request;
    const MPI_Aint start = cell_at(w, w->next, 0), at = cell_at(w, w->next, WORD);
    for (int i = 0; i < longs; i++)
        values[i] = i + 1;
    open_epoch(w);
    MPI_Put(values, longs, MPI_LONG, w->next, start, count, type, w->win);
    MPI_Put(&word, 1, MPI_LONG, w->next, at, 1, MPI_LONG, w->win);
    close_epoch(w, 0);
    open_epoch(w);
    MPI_Accumulate(values, longs, MPI_LONG, w->next, start, count, type, MPI_SUM, w->win);
    MPI_Get_accumulate(values, longs, MPI_LONG, before, longs, MPI_LONG, w->next, start, count, type, MPI_SUM,
                       w->win);
    MPI_Fetch_and_op(&word, &old[0], MPI_LONG, w->next, at, MPI_SUM, w->win);
    MPI_Compare_and_swap(values, &(long){10}, &old[1], MPI_LONG, w->next, at, w->win);
    close_epoch(w, 1);
    open_epoch(w);
    MPI_Get(after, longs, MPI_LONG, w->next, start, count, type, w->win);
    MPI_Rget(&last, 1, MPI_LONG, w->next, at, 1, MPI_LONG, w->win, &request);
    longs == 1 ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    close_epoch(w, 2);
    EXPECT_IN(w, old[0] == 5 && old[1] == 10 && last == 1, "the word held %ld, %ld and %ld", old[0], old[1],
              last);
    for (int i = 0; i < longs; i++)
        EXPECT_IN(w, before[i] == 2 * values[i] && after[i] == 3 * values[i], "element %d held %ld and %ld",
                  i, before[i], after[i]);
}

/* Waiting for a window's lock needs no progress lock either. */
static void contend(const struct window *w)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        const long count = cell_get(w, 0, COUNTER);
        usleep(50);
        cell_put(w, 0, COUNTER, count + 1);
        MPI_Win_unlock(0, w->win);
    }
    for (long count = 0; count != (long)ROUNDS * w->ranks; usleep(50))
        count = poll_cell(w, POLL_LOCK, 0, COUNTER);
}

/* An origin must ask for a dynamic window's region once. */
static void learn_regions(const struct window *w)
{
    MPI_Win_lock_all(0, w->win);
    for (int target = 0; target < w->ranks; target++) {
        cell_get(w, target, 0);
        cell_get(w, target, SPLIT);
    }
    MPI_Win_unlock_all(w->win);
}

static void without_lock(enum memory memory, enum mode mode)
{
    const char *what = "%s on %s memory, %s, while another thread is inside MPI";
    struct window w = window_open_on(node, memory, CELLS * sizeof(long), 1, NULL);
    w.mode = mode;
    if (is_dynamic(memory) && mode % 2) { /* the derived type then reaches into two regions */
        MPI_Win_detach(w.win, w.base);
        MPI_Win_attach(w.win, w.base, SPLIT * sizeof(long));
        MPI_Win_attach(w.win, (long *)w.base + SPLIT, (CELLS - SPLIT) * sizeof(long));
        MPI_Barrier(node);
    }
    if (is_dynamic(memory))
        learn_regions(&w);
    MPI_Barrier(node);
    seize_lock();
    expect_end(what, "single elements", memory_names[memory], mode_names[mode]);
    operate(&w, 1, MPI_LONG, 1);
    expect_end(what, "arrays", memory_names[memory], mode_names[mode]);
    operate(&w, LONGS, MPI_LONG, LONGS);
    expect_end(what, "derived types", memory_names[memory], mode_names[mode]);
    operate(&w, 1, strided, LONGS);
    expect_end(what, "contended locks", memory_names[memory], mode_names[mode]);
    if (mode == LOCK_EXCLUSIVE)
        contend(&w);
    release_lock();
    window_close(&w);
}

int main(void)
{
    static const enum memory memories[] = {ALLOCATED, SHARED, ALLOC_MEM, DYNAMIC_ALLOC_MEM};
    const struct sigaction action = {.sa_sigaction = stay_in_fault, .sa_flags = SA_SIGINFO};
    test_start(MPI_THREAD_MULTIPLE);
    holder.bytes = (size_t)sysconf(_SC_PAGESIZE);
    holder.page = mmap(NULL, holder.bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(holder.page != MAP_FAILED && sigaction(SIGSEGV, &action, NULL) == 0, "cannot guard a page");
    node = node_of(MPI_COMM_WORLD);
    MPI_Comm_group(node, &everyone);
    MPI_Type_vector(LONGS, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    for (int i = 0; i < LENGTH(memories); i++)
        for (enum mode mode = 0; mode < MODES; mode++)
            without_lock(memories[i], mode);
    MPI_Type_free(&strided);
    MPI_Group_free(&everyone);
    MPI_Comm_free(&node);
    return test_finish();
}
