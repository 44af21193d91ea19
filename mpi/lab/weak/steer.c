/* A rank under oriel-explore --all, which carries out its operations and messages, and does all its waiting.
 */
#include "mpi/lab/weak/steer.h"

#include <execinfo.h>

#include "mpi/lab/tool.h"
#include "mpi/p2p/match.h"
#include "mpi/rma/sync.h"

static int explorer;

/* Meanwhile the helper serves what the explorer does not carry. If that hangs up, it has seen enough. */
static void hear(void *data, size_t size)
{
    const unsigned depth = progress_leave();
    for (ssize_t got; size; size -= (size_t)got, data = (char *)data + got)
        if ((got = TEMP_FAILURE_RETRY(recv(explorer, data, size, 0))) <= 0)
            _exit(EXIT_FAILURE);
    progress_return(depth);
}

/* No other unexpected message matches, so the receive or the probe finds this one. */
static void deliver(const struct steer_order *order)
{
    const size_t size = order->offer.eager ? order->offer.size : 0;
    void *data = runtime_alloc(size, 1);
    hear(data, size);
    p2p_message_keep(order->value, &order->offer, data, size);
    free(data);
    if (order->transfer)
        p2p_receive_message(order->transfer, match_or_post(order->transfer));
}

int steer_tell(struct steer_note note)
{
    void *frames[32];
    struct steer_order order;
    for (int i = backtrace(frames, sizeof frames / sizeof *frames); i-- > 0;)
        note.stack = note.stack * 31 + (uintptr_t)frames[i];
    note.thread = gettid();
    note.call = api_call;
    api_call.caller = note.kind < STOP_SYNC ? api_call.caller : NULL;
    progress_lock();
    TEMP_FAILURE_RETRY(send(explorer, &note, sizeof note, MSG_NOSIGNAL));
    for (hear(&order, sizeof order); order.kind != ORDER_GO; hear(&order, sizeof order))
        order.kind == ORDER_SENT ? request_complete(&order.transfer->request) : deliver(&order);
    progress_unlock();
    return order.value;
}

static void want(const struct request *request)
{
    if (request && request->role)
        STEER(NOTE_WANTED, request);
    else if (request && request_is_pending(request) && request->kind->parts)
        request->kind->parts(request, want);
}

static void on_wait(struct progress_waiter *waiter UNUSED, const void *subject)
{
    want(subject);
    STEER(STOP_WAIT);
}

static void look(const struct request *request, struct window *win)
{
    want(request);
    const bool exposure_has_ended = STEER(STOP_LOOK, win);
    if (win)
        win->completes_due = exposure_has_ended ? 0 : UINT64_MAX;
}

static void take(struct p2p_transfer *transfer)
{
    progress_onlooker = on_wait; /* no earlier, since the ranks must be free to start together */
    runtime_job.watched = true;
    STEER(NOTE_TRANSFER, transfer);
}

/* A receive is then posted, for the caller to cancel. */
static void cancel(struct p2p_transfer *transfer)
{
    if (!request_is_pending(&transfer->request) || !(transfer->cancelled = STEER(STOP_CANCEL, transfer)))
        return;
    if (transfer->request.role == REQUEST_RECEIVES)
        match_or_post(transfer);
    else
        request_complete(&transfer->request);
}

static int outcome(bool missed)
{
    return missed ? error_set(MPI_ERR_RMA_RANGE, "an operation's target has no such memory") : MPI_SUCCESS;
}

int steer_request(uint64_t ticket)
{
    return outcome(STEER(STOP_REQUEST, NULL, {ticket}));
}

/* The call itself only keeps its books. */
int steer_synchronise(struct rma_sync *sync)
{
    const bool missed = STEER(STOP_SYNC, sync);
    sync->assertions |= MPI_MODE_NOCHECK;
    sync->win->completes_due = 0;
    sync->kind == SYNC_FENCE ? fence_open(sync->win, sync->assertions) : sync->act(sync);
    return outcome(missed);
}

static void counter_read(struct window *win, int index, uint64_t total)
{
    if (index < 0 && !total)
        STEER(NOTE_COUNTERS, win,
              {(uintptr_t)&win->counters->set.control->words[WORD_COUNTERS],
               (uint64_t)window_counter_count(win, win->rank)});
}

static void conclude(void)
{
    STEER(STOP_END);
    runtime_job.watched = false;
    steering = NULL;
}

/* The setting is an abstract address, as the kernel makes them: five digits after the null byte. */
static bool start(void)
{
    static const struct steering calls = {take, cancel, look};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!setting_text(SETTING_EXPLORE) || explorer)
        return false;
    strncpy(address.sun_path + 1, setting_text(SETTING_EXPLORE), 5);
    explorer = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(explorer, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 6))
        runtime_fatal("cannot reach oriel-explore, whose ranks must all be on its host: %s", strerror(errno));
    STEER(NOTE_HELLO, &runtime_job);
    steering = &calls;
    return true;
}

const struct lab_tool steer_tool = {.start = start, .conclude = conclude, .counter_read = counter_read};
