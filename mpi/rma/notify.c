/* Notified RMA: an operation, and a signal to one of the target's counters.
 *
 * The counters are the control words of an internal window, so each is reached as any control word is, and a
 * window without them pays nothing. Their owner only loads them, because an adapter may be adding: a reset
 * moves a mark of its own instead. The marks follow the counters, a line apart. */
#include "mpi/rma/epoch.h"
#include "mpi/rma/operation.h"
#include "mpi/rma/rma.h"
#include "transport/node/copy.h"

enum { FIRST_MARK = WORD_COUNTERS + CACHE_LINE / sizeof(uint64_t) /* plus the number of counters */ };

static int set_count(MPI_Win handle, MPI_Info hints, int count)
{
    struct window *win, *made;
    const struct info *info;
    TRY(window_check(handle, &win));
    TRY(epoch_refuse(win, EPOCH_ANY));
    int error = count < 0 ? error_set(MPI_ERR_ARG, "the number of counters is %d, below 0", count)
                          : info_check(hints, &info);
    LOCK_THIS_BLOCK();
    struct comm *comm = comm_new((win->counters ? win->counters : win)->context, win->group, NULL);
    error = window_make_internal(comm, FIRST_MARK + 2 * (size_t)count, count, error, &made);
    comm_release(comm);
    if (made) {
        window_free_internal(win->counters);
        win->counters = made;
        HOOK(counter_read, win, -1, 0);
    }
    return error;
}

static int get_count(MPI_Win handle, int rank, int *count)
{
    struct window *win = REQUIRE_WINDOW(handle);
    TRY(window_check_rank(win, rank));
    return ANSWER(count, window_counter_count(win, rank));
}

static int read_counter(MPI_Win handle, int index, MPI_Count *value, bool reset)
{
    struct window *win = REQUIRE_WINDOW(handle);
    const int count = window_counter_count(win, win->rank);
    TRY(rma_check_counter(index, count, win->rank));
    REQUIRE(value);
    STEERED_LOOK(NULL, NULL);
    const bool needs_no_help = win->set.control->card.memory.place.segment && !win->set.spans_nodes;
    needs_no_help ? progress_tick() : (void)progress_test();
    _Atomic uint64_t *mark = win->counters->set.control->words + FIRST_MARK + count + index;
    uint64_t taken, total;
    do { /* until no other thread has reset it in between */
        taken = *mark;
        total = window_word(win->counters, WORD_COUNTERS + (size_t)index);
    } while (reset && total != taken ? !atomic_compare_exchange_strong(mark, &taken, total) : *mark != taken);
    *value = (MPI_Count)(total - taken);
    if (UNLIKELY(hooks)) {
        LOCK_THIS_BLOCK();
        hooks->counter_read(win, index, total);
    }
    return MPI_SUCCESS;
}

/* The short path of a put. The add is sequentially consistent, so it publishes the copy and completes it. */
static ALWAYS_INLINED bool put_mapped(const void *origin, MPI_Count count, MPI_Datatype datatype, int rank,
                                      MPI_Aint displacement, int index, MPI_Win handle)
{
    struct rma_place place;
    if (!origin || !rma_find_mapped(&place, handle, rank, displacement, count, datatype) || !place.bytes)
        return false;
    const struct window *win = window_of(place.target->link.set);
    if (target_access(place.target) != ACCESS_LOCKED || !place.target->gate ||
        (unsigned)index >= (unsigned)window_counter_count(win, rank))
        return false;
    node_copy(place.address, origin, place.bytes);
    ++*link_word(window_link(win->counters, rank), WORD_COUNTERS + (size_t)index);
    return true;
}

/* API_UNLOCKED, with the names of mpi-ext.h. */
#define EXTENSION(name, parameters, body)                    \
    API_PUBLIC int PMPIX_##name parameters                   \
    {                                                        \
        api_enter("MPIX_" #name);                            \
        return api_result(ON_WIN(win), "MPIX_" #name, body); \
    }                                                        \
    API_ALIAS(MPIX_##name)

#define COUNTER (MPI_Win win, int index, MPI_Count *value)
EXTENSION(Win_set_num_notify, (MPI_Win win, MPI_Info info, int count), set_count(win, info, count))
EXTENSION(Win_get_num_notify, (MPI_Win win, int rank, int *count), get_count(win, rank, count))
EXTENSION(Win_get_notify_value, COUNTER, read_counter(win, index, value, false))
EXTENSION(Win_reset_notify_value, COUNTER, read_counter(win, index, value, true))

#define ORIGIN(count_t) void *origin, count_t count, MPI_Datatype datatype
#define TARGET(count_t) int rank, MPI_Aint at, count_t target_count, MPI_Datatype target_datatype
#define GET(count_t) ORIGIN(count_t), TARGET(count_t)
#define PUT(count_t) const GET(count_t)
#define ACCUMULATE(count_t) PUT(count_t), MPI_Op op
#define GET_ACCUMULATE(count_t)                                                              \
    const ORIGIN(count_t), void *result, count_t result_count, MPI_Datatype result_datatype, \
        TARGET(count_t), MPI_Op op
#define ORIGIN_SIDE (&(struct rma_side){origin, count, datatype})
#define RESULT_SIDE (&(struct rma_side){result, result_count, result_datatype})
#define AIM NULL, rank, at, target_count, target_datatype, win
#define LONG(request, ...) rma_operate_and_notify(&(struct rma_call){__VA_ARGS__, AIM, request, 0}, index)
#define IS_SIMPLE_PUT(action) ((action) == LINK_PUT && count == target_count && datatype == target_datatype)
#define PLAIN(action, ...)                                                             \
    IS_SIMPLE_PUT(action) && put_mapped(origin, count, datatype, rank, at, index, win) \
        ? MPI_SUCCESS                                                                  \
        : LONG(NULL, action, __VA_ARGS__)
#define NOTIFY int index, MPI_Win win
#define OPERATIONS(name, rname, PARAMETERS, ...)                                            \
    EXTENSION(name, (PARAMETERS(int), NOTIFY), PLAIN(__VA_ARGS__))                          \
    EXTENSION(name##_c, (PARAMETERS(MPI_Count), NOTIFY), PLAIN(__VA_ARGS__))                \
    EXTENSION(rname, (PARAMETERS(int), NOTIFY, MPI_Request * out), LONG(&out, __VA_ARGS__)) \
    EXTENSION(rname##_c, (PARAMETERS(MPI_Count), NOTIFY, MPI_Request * out), LONG(&out, __VA_ARGS__))

OPERATIONS(Put_notify, Rput_notify, PUT, LINK_PUT, MPI_OP_NULL, ORIGIN_SIDE, NULL)
OPERATIONS(Get_notify, Rget_notify, GET, LINK_GET, MPI_OP_NULL, NULL, ORIGIN_SIDE)
OPERATIONS(Accumulate_notify, Raccumulate_notify, ACCUMULATE, 0, op, ORIGIN_SIDE, NULL)
OPERATIONS(Get_accumulate_notify, Rget_accumulate_notify, GET_ACCUMULATE, 0, op, ORIGIN_SIDE, RESULT_SIDE)
