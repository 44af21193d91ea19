/* What Oriel adds to the standard for atomics and memory, and that it leaves the process alone. */
/* ranks: 4 */
/* beyond the standard */
#include "window.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 150, VECTOR = 300 };

/* Each rank changes its own 16 bits of one word by another operation, so a lost update shows. */
static void different_operations_are_atomic(struct window *w)
{
    const MPI_Aint at = window_at(w, 0, 0);
    const int shift = 16 * (w->rank % 4);
    uint64_t operand[VECTOR] = {0}, guess = 0, seen;
    epoch_open(w, LOCK_ALL, 0);
    for (uint64_t done = 0; done < ROUNDS && w->rank < 4; done++) {
        if (w->rank == 0) {
            operand[0] = UINT64_C(1) << shift;
            MPI_Accumulate(operand, VECTOR, MPI_UINT64_T, 0, at, VECTOR, MPI_UINT64_T, MPI_SUM, w->win);
        } else if (w->rank == 1) {
            operand[0] = (done ^ (done + 1)) << shift;
            MPI_Fetch_and_op(operand, &seen, MPI_UINT64_T, 0, at, MPI_BXOR, w->win);
        } else if (w->rank == 2) {
            operand[0] = guess + (UINT64_C(1) << shift);
            MPI_Compare_and_swap(operand, &guess, &seen, MPI_UINT64_T, 0, at, w->win);
        } else {
            operand[0] = UINT64_C(1) << shift;
            MPI_Accumulate(operand, 1, MPI_UINT64_T, 0, at, 1, MPI_UINT64_T, MPI_SUM, w->win);
        }
        MPI_Win_flush(0, w->win);
        if (w->rank == 2) {
            done -= seen != guess;
            guess = seen == guess ? operand[0] : seen;
        }
    }
    epoch_close(w, 0);
    window_expect(w, "mixed operations",
                  (uint64_t[VECTOR]){w->rank == 0 ? ROUNDS * UINT64_C(0x0001000100010001) : 0});
}

/* Elements that straddle a cache line are still atomic. */
static void misaligned_elements(struct window *w)
{
    enum { OFFSET = 61 };
    const int64_t step = 0x0101010101;
    int64_t old, total;
    epoch_open(w, LOCK_ALL, 0);
    for (int round = 0; round < 20; round++) {
        MPI_Accumulate(&step, 1, MPI_INT64_T, 0, window_at(w, 0, OFFSET), 1, MPI_INT64_T, MPI_SUM, w->win);
        MPI_Fetch_and_op(&step, &old, MPI_INT64_T, 0, window_at(w, 0, OFFSET), MPI_SUM, w->win);
        MPI_Win_flush(0, w->win);
        EXPECT_IN(w, old % step == 0, "fetched the torn value %#llx", (long long)old);
    }
    epoch_close(w, 0);
    memcpy(&total, (char *)window_hold(w) + OFFSET, sizeof total);
    EXPECT_EQUAL(total, w->rank == 0 ? step * 40 * w->ranks : 0);
    window_release(w);
}

/* Benchmarks add and swap MPI_CHAR, which the standard reserves for text. */
static void char_is_a_number(struct window *w)
{
    const char two = 2, nine = 9;
    char old[2];
    epoch_open(w, LOCK_SHARED, w->next);
    MPI_Fetch_and_op(&two, &old[0], MPI_CHAR, w->next, window_at(w, w->next, 0), MPI_SUM, w->win);
    MPI_Compare_and_swap(&nine, &two, &old[1], MPI_CHAR, w->next, window_at(w, w->next, 0), w->win);
    epoch_close(w, w->next);
    EXPECT_IN(w, old[0] == 0 && old[1] == 2, "fetched %d and %d", old[0], old[1]);
    window_expect(w, "char arithmetic", &nine);
}

/* The model is unified, and loads reach a node's allocated and MPI_Alloc_mem memory. */
static void unified_and_mapped(struct window *w)
{
    int *model, found, unit, on_node;
    MPI_Win_get_attr(w->win, MPI_WIN_MODEL, &model, &found);
    EXPECT(found && *model == MPI_WIN_UNIFIED, "the model is not unified");
    MPI_Comm node = node_of(w->comm);
    MPI_Comm_size(node, &on_node);
    MPI_Comm_free(&node);
    if (w->memory <= ALLOC_MEM && on_node == w->ranks) {
        MPI_Aint bytes;
        void *part;
        MPI_Win_shared_query(w->win, w->next, &bytes, &unit, &part);
        EXPECT_EQUAL(bytes, w->bytes);
    }
}

/* Programs tell an empty part of a window with gaps by its null address, as other libraries give it. */
static void empty_part_has_no_address(void)
{
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    MPI_Info info;
    MPI_Win win;
    MPI_Aint bytes;
    int me, unit;
    void *base;
    MPI_Comm_rank(node, &me);
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(me, 1, info, node, &base, &win);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &base);
    EXPECT(bytes == 0 && !base, "an empty part has %ld bytes at %p", (long)bytes, base);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
    MPI_Comm_free(&node);
}

/* Children come and go in the middle of an epoch, and the parent's pages stay the window's. */
static void children(struct window *w)
{
    const long values[] = {1, 2};
    epoch_open(w, LOCK_ALL, w->next);
    MPI_Put(&values[0], 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win);
    int status;
    const pid_t child = fork();
    if (child == 0) {
        nap(5);
        _exit(7);
    }
    ((long *)w->base)[2] = 3; /* copies the page, if the child shares it */
    MPI_Barrier(w->comm);
    MPI_Put(&values[1], 1, MPI_LONG, w->next, window_at(w, w->next, sizeof(long)), 1, MPI_LONG, w->win);
    EXPECT(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7, "the child was lost");
    status = system("exit 5");
    EXPECT_EQUAL(WEXITSTATUS(status), 5);
    epoch_close(w, w->next);
    window_expect(w, "puts around a fork", (long[]){1, 2, 3});
}

static void on_signal(int number)
{
    (void)number;
}

/* Where the query gives no address, nothing is promised. */
static void local_flush_completes_on_mapped_memory(struct window *w)
{
    MPI_Aint bytes = 0;
    int unit;
    long *part, got;
    if (!is_dynamic(w->memory))
        MPI_Win_shared_query(w->win, w->next, &bytes, &unit, &part);
    epoch_open(w, LOCK_ALL, w->next);
    for (long round = 1; bytes && round <= ROUNDS; round++) {
        MPI_Accumulate(&round, 1, MPI_LONG, w->next, 0, 1, MPI_LONG, MPI_REPLACE, w->win);
        MPI_Win_flush_local(w->next, w->win);
        MPI_Get(&got, 1, MPI_LONG, w->next, 0, 1, MPI_LONG, w->win);
        MPI_Win_flush_local(w->next, w->win);
        EXPECT_EQUAL(got, round);
    }
    epoch_close(w, w->next);
}

int main(void)
{
    static const int signals[] = {SIGINT,  SIGTERM, SIGSEGV, SIGBUS, SIGILL,
                                  SIGABRT, SIGPIPE, SIGUSR1, SIGCHLD};
    struct sigaction before[LENGTH(signals)], after;
    signal(SIGUSR1, on_signal);
    /* Oriel prints a backtrace on these only where their disposition is the default. */
    signal(SIGSEGV, on_signal);
    signal(SIGABRT, on_signal);
    signal(SIGBUS, SIG_IGN);
    signal(SIGILL, SIG_IGN);
    for (int i = 0; i < LENGTH(signals); i++)
        sigaction(signals[i], NULL, &before[i]);
    test_start(MPI_THREAD_SINGLE);
    on_main_memories(VECTOR * sizeof(uint64_t), different_operations_are_atomic);
    on_main_memories(128, misaligned_elements);
    on_main_memories(1, char_is_a_number);
    on_every_memory(8, unified_and_mapped);
    on_main_memories(sizeof(long), local_flush_completes_on_mapped_memory);
    empty_part_has_no_address();
    on_main_memories(3 * sizeof(long), children);
    for (int i = 0; i < LENGTH(signals); i++) {
        sigaction(signals[i], NULL, &after);
        EXPECT(after.sa_handler == before[i].sa_handler, "the handler of signal %d changed", signals[i]);
    }
    return test_finish();
}
