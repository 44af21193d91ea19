/* Notified RMA: whoever sees a counter's new value sees the data, for each call, memory, lock and size. */
/* ranks: 1 3 */
/* beyond the standard */
#include "calls.h"

enum { MOST = 150000, ROUNDS = 10 };

static long mine[MOST], fetched[MOST];

static MPI_Count value_of(const struct window *w, int index)
{
    MPI_Count value = -1;
    MPIX_Win_get_notify_value(w->win, index, &value);
    return value;
}

static void take(const struct window *w, int index, MPI_Count wanted)
{
    MPI_Count value = -1;
    while (value_of(w, index) < wanted)
        continue;
    MPIX_Win_reset_notify_value(w->win, index, &value);
    EXPECT_IN(w, value == wanted, "counter %d is %ld, not %ld", index, (long)value, (long)wanted);
}

/* No origin completes anything before its target has seen the notification, and has overwritten the data. */
static void hand_over(struct window *w, enum call call, MPI_Op op, int count)
{
    static long stamp;
    static unsigned turn;
    struct operation o = operation_on(w, call, w->next, 0, count, MPI_LONG, mine, fetched);
    o.op = op;
    o.form = form_for(LOCK_ALL, (unsigned)scramble(turn++));
    long *base = w->base;
    const long old = stamp += MOST, added = op == MPI_NO_OP ? 0 : 7;
    for (int i = 0; i < count; i++) {
        base[i] = old + i;
        mine[i] = call == PUT ? old + i + added : added;
    }
    MPI_Win_sync(w->win);
    MPI_Barrier(w->comm);
    MPI_Request request;
    issue_notified(&o, (int)call, w->win, &request);
    take(w, (int)call, 1);
    for (int i = count; i-- > 0; base[i] = -1)
        EXPECT_IN(w, base[i] == old + i + added, "call %d: element %d of %d is %ld", call, i, count, base[i]);
    MPI_Win_sync(w->win);
    MPI_Barrier(w->comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Win_flush(w->next, w->win);
    for (int i = 0; call_fetches(call) && i < count; i++)
        EXPECT_IN(w, fetched[i] == old + i, "call %d: fetched %ld as element %d of %d", call, fetched[i], i,
                  count);
}

static void each_call(struct window *w)
{
    static const int counts[] = {0, 1, 9, 5000};
    const int count = counts[w->memory % LENGTH(counts)];
    const bool main_memory = w->memory == ALLOCATED || w->memory == HEAP;
    MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, CALLS);
    epoch_open(w, LOCK_ALL, 0);
    for (int i = 0; i < (main_memory ? LENGTH(counts) : 1); i++) {
        for (enum call call = PUT; call <= GET_ACCUMULATE; call++)
            hand_over(w, call, call == GET ? MPI_NO_OP : MPI_SUM, main_memory ? counts[i] : count + 1);
        hand_over(w, GET_ACCUMULATE, MPI_NO_OP, main_memory ? counts[i] : count + 1);
    }
    if (main_memory) { /* past what goes in packets */
        hand_over(w, PUT, MPI_REPLACE, MOST);
        hand_over(w, GET, MPI_NO_OP, MOST);
    }
    epoch_close(w, 0);
}

/* A flush or an unlock completes the notifications too, however many have queued, from all origins. */
static void completion(struct window *w)
{
    enum { EACH = 300 };
    MPI_Datatype strided;
    MPI_Type_vector(4, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, w->rank == 0 ? 1 : 0);
    for (enum mode mode = LOCK_SHARED; mode < MODES; mode++) {
        epoch_open(w, mode, 0);
        for (int i = 0; i < EACH; i++) {
            const size_t slot = (size_t)(w->rank * EACH + i) * 8 * sizeof(long);
            MPIX_Put_notify(mine, i % 2 * 4, MPI_LONG, 0, window_at(w, 0, slot), i % 2, strided, 0, w->win);
        }
        MPIX_Put_notify(mine, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, 0, w->win);
        if (mode == LOCK_EXCLUSIVE) {
            epoch_close(w, 0);
        } else {
            MPI_Win_flush(0, w->win);
            MPI_Barrier(w->comm);
        }
        MPI_Count value = (MPI_Count)w->ranks * EACH;
        if (w->rank == 0)
            MPIX_Win_reset_notify_value(w->win, 0, &value);
        EXPECT_EQUAL(value, w->ranks * EACH);
        MPI_Barrier(w->comm);
        if (mode != LOCK_EXCLUSIVE)
            epoch_close(w, 0);
    }
    MPI_Type_free(&strided);
}

/* The lock's next holder has the notification of a long put, which waits for the short one before it too. */
static void next_holder(struct window *w)
{
    MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, 1);
    for (long round = 1; w->ranks > 1 && round <= ROUNDS; round++) {
        const bool produces = w->rank == w->ranks - 1;
        if (produces) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
            MPI_Get(fetched, 1, MPI_LONG, 0, window_at(w, 0, 0), 1, MPI_LONG, w->win);
            MPI_Win_flush(0, w->win);
        }
        MPI_Barrier(w->comm);
        MPI_Count value = round;
        if (produces) {
            MPI_Put(&round, 1, MPI_LONG, 0, window_at(w, 0, 0), 1, MPI_LONG, w->win);
            MPIX_Put_notify(mine, MOST - 1, MPI_LONG, 0, window_at(w, 0, sizeof round), MOST - 1, MPI_LONG, 0,
                            w->win);
            MPI_Win_unlock(0, w->win);
        } else if (w->rank == 0) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
            MPIX_Win_get_notify_value(w->win, 0, &value);
            MPI_Win_unlock(0, w->win);
        }
        EXPECT_EQUAL(value, round);
        MPI_Barrier(w->comm);
    }
}

/* A token goes round with no other call between than the poll, and a local flush. */
static void ring(struct window *w)
{
    MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, 1);
    epoch_open(w, LOCK_ALL, 0);
    for (long round = 1; round <= ROUNDS; round++) {
        for (int turn = 0; turn < 2; turn++) {
            const size_t slot = (size_t)round;
            if (turn == (w->rank != 0)) {
                MPIX_Put_notify(&round, 1, MPI_LONG, w->next, window_at(w, w->next, slot * sizeof round), 1,
                                MPI_LONG, 0, w->win);
                MPI_Win_flush_local(w->next, w->win);
            } else {
                take(w, 0, 1);
                EXPECT_EQUAL(((long *)w->base)[slot], round);
            }
        }
    }
    epoch_close(w, 0);
}

static int count_at(const struct window *w, int target)
{
    int count = -1;
    MPIX_Win_get_num_notify(w->win, target, &count);
    return count;
}

static void counts_and_errors(struct window *w)
{
    const long one = 1;
    const MPI_Aint at = window_at(w, w->next, 0);
    MPI_Count value;
    MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN);
    EXPECT_EQUAL(count_at(w, w->next), 0);
    EXPECT_ERROR(MPIX_Win_get_notify_value(w->win, 0, &value), MPIX_ERR_RMA_NOTIFICATION);
    for (int least = 100000; least; least /= 1000) { /* they may shrink, and start from zero */
        const int last = least + w->next - 1;
        EXPECT_ERROR(MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, least + w->rank), MPI_SUCCESS);
        EXPECT_ERROR(MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, w->rank ? 1 : -1), MPI_ERR_ARG);
        for (int target = 0; target < w->ranks; target++)
            EXPECT_EQUAL(count_at(w, target), least + target);
        EXPECT_ERROR(MPIX_Put_notify(&one, 1, MPI_LONG, w->next, at, 1, MPI_LONG, 0, w->win),
                     MPI_ERR_RMA_SYNC);
        epoch_open(w, LOCK_ALL, 0);
        EXPECT_ERROR(MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, 1), MPI_ERR_RMA_SYNC);
        MPIX_Put_notify(NULL, 0, MPI_LONG, w->next, at, 0, MPI_LONG, 0, w->win);
        MPIX_Put_notify(NULL, 0, MPI_LONG, w->next, at, 0, MPI_LONG, last, w->win);
        EXPECT_ERROR(MPIX_Put_notify(&one, 1, MPI_LONG, w->next, at, 1, MPI_LONG, last + 1, w->win),
                     MPIX_ERR_RMA_NOTIFICATION);
        EXPECT_ERROR(MPIX_Put_notify(&one, 1, MPI_LONG, w->next, at, 1, MPI_LONG, -1, w->win),
                     MPIX_ERR_RMA_NOTIFICATION);
        EXPECT_ERROR(MPIX_Put_notify(&one, -1, MPI_LONG, w->next, at, 1, MPI_LONG, 0, w->win), MPI_ERR_COUNT);
        epoch_close(w, 0);
        EXPECT_EQUAL(value_of(w, 0), 1);
        EXPECT_EQUAL(value_of(w, least + w->rank - 1), 1);
    }
    for (enum mode mode = FENCE; mode <= PSCW; mode++) {
        epoch_open(w, mode, w->next);
        EXPECT_ERROR(MPIX_Put_notify(&one, 1, MPI_LONG, w->next, at, 1, MPI_LONG, 0, w->win),
                     MPI_ERR_RMA_SYNC);
        epoch_close(w, w->next);
    }
    window_expect(w, "after refused calls", &(long){0});
    int count;
    EXPECT_ERROR(MPIX_Win_get_num_notify(w->win, w->ranks, &count), MPI_ERR_RANK);
    EXPECT_ERROR(MPIX_Win_reset_notify_value(w->win, 100 + w->rank, &value), MPIX_ERR_RMA_NOTIFICATION);
    EXPECT_ERROR(MPIX_Win_reset_notify_value(w->win, 0, NULL), MPI_ERR_ARG);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(MPIX_ERR_RMA_NOTIFICATION, text, &count);
    EXPECT(strstr(text, "MPIX_ERR_RMA_NOTIFICATION"), "the class reads '%s'", text);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_every_memory(sizeof mine, each_call);
    on_main_memories(sizeof mine, completion);
    on_main_memories(sizeof mine, next_holder);
    on_main_memories(sizeof mine, ring);
    on_main_memories(sizeof(long), counts_and_errors);
    return test_finish();
}
