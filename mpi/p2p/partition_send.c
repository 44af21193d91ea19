/* The sender of a partitioned message. */
#include "mpi/p2p/partition.h"

/* Partitions leave in the order in which they became ready, a batch at a time: first the data of all, and
 * then their signals. So where a signal takes a round trip, those that become ready meanwhile share the next.
 * It always holds that signalled <= carried <= batch_end <= ready, all of which are places in `order`. */
struct sender {
    struct partitioned base;
    struct link *_Atomic links[RECEIVER + 1], *link; /* from the first clearance on */
    MPI_Request handle;
    uint64_t cleared; /* the latest round that may be sent */
    int *order;
    size_t signalled, carried, batch_end, ready;
    size_t offset;     /* the bytes beyond `carried` that the link has taken */
    bool queued;       /* the task is in the link's queue */
    uint64_t tried_at; /* when a partition last left at once, if they are gathered */
    struct link_task task;
    struct link_client client; /* counts one more than its pieces, until the last signal has left */
    uint64_t bits[];           /* zeros, but in signal_batch */
};

static void pack(struct link_client *client, size_t position, void *packed, size_t bytes)
{
    transfer_pack(&CONTAINER_OF(client, struct sender, client)->base.data, position, packed, bytes);
}

static void finish_send(struct link_client *client)
{
    request_complete(&CONTAINER_OF(client, struct sender, client)->base.request);
}

/* Neighbouring partitions go as one put. What the receiver has no room for is left out. */
static bool carry_batch(struct sender *send)
{
    const struct p2p_transfer *data = &send->base.data;
    const struct span *room = &send->link->card.memory.span;
    for (size_t next; send->carried < send->batch_end; send->carried = next, send->offset = 0) {
        for (next = send->carried + 1; next < send->batch_end; next++)
            if (send->order[next] != send->order[next - 1] + 1)
                break;
        const size_t first = (size_t)send->order[send->carried] * send->base.partition_bytes;
        const size_t end = MIN(first + (next - send->carried) * send->base.partition_bytes, room->size);
        for (size_t at, taken; (at = first + send->offset) < end; send->offset += taken) {
            const struct link_piece piece = {
                .work = {LINK_PUT, .operand = data->type ? NULL : (const char *)data->buffer + at},
                .run = {room->start + at, 0, end - at, 1},
                .position = at,
                .sends = true,
                .whole = send->carried == send->signalled && next == send->batch_end,
                .client = &send->client};
            if (!(taken = link_carry(send->link, &piece)))
                return false;
        }
        if (first < end)
            link_count(send->link, false, end - first);
    }
    return true;
}

/* One signal for each word that the batch touches. */
static void signal_batch(struct sender *send)
{
    for (size_t i = send->signalled; i < send->batch_end; i++)
        send->bits[send->order[i] / WORD_BITS] |= UINT64_C(1) << send->order[i] % WORD_BITS;
    while (send->signalled < send->batch_end) {
        const size_t word = (size_t)send->order[send->signalled++] / WORD_BITS;
        if (send->bits[word])
            link_signal(send->link, word, send->base.round % 2 ? send->bits[word] : -send->bits[word]);
        send->bits[word] = 0;
    }
}

/* Sends a batch, and comes again behind its signals: for the next batch, or to end the round. */
static bool step(struct link_task *task, struct link *link)
{
    struct sender *send = CONTAINER_OF(task, struct sender, task);
    if (send->signalled == send->batch_end)
        send->batch_end = send->ready;
    if (!carry_batch(send))
        return false;
    signal_batch(send);
    const bool last = send->signalled == send->base.partitions;
    const bool signals_wait = link->tasks_queued - link->tasks_done > send->queued;
    send->queued = send->signalled < send->ready || (last && signals_wait);
    if (send->queued)
        link_enqueue(link, task);
    else if (last)
        link_client_release(&send->client);
    return true;
}

static void send_ready(struct sender *send, bool at_once)
{
    if (send->cleared < send->base.round || send->queued || send->signalled == send->ready)
        return;
    if (at_once && link_is_open(send->link) && step(&send->task, send->link))
        return;
    send->queued = true;
    link_enqueue(send->link, &send->task);
}

static void keep_link(struct link *link)
{
    CONTAINER_OF(link->set, struct sender, base.set)->link = link;
}

AM_HANDLER(AM_PARTITION, const struct clearance *clearance)
{
    static struct link unopened;
    struct sender *send = handle_lookup(clearance->sender, HANDLE_REQUEST);
    if (!send)
        return;
    if (!send->link) {
        struct link_address addresses[] = {clearance->address, clearance->address}; /* we expose nothing */
        addresses[SENDER].peer = addresses[RECEIVER].peer = peer;
        send->links[RECEIVER] = &unopened;
        send->base.set.links = send->links;
        link_set_connect(&send->base.set, addresses);
        link_open(&send->base.set, RECEIVER, peer, sizeof(struct link), keep_link);
    }
    send->cleared++;
    send_ready(send, true);
}

static int start_send(struct request *request)
{
    struct sender *send = (struct sender *)request;
    send->signalled = send->carried = send->batch_end = send->ready = 0;
    send->tried_at = 0;
    send->client = (struct link_client){.pending = 1, .finished = finish_send, .pack = pack};
    partitioned_begin_round(&send->base);
    return MPI_SUCCESS;
}

static int destroy_send(struct request *request)
{
    free(((struct sender *)request)->order);
    partitioned_destroy((struct partitioned *)request);
    return MPI_SUCCESS;
}

static const struct request_kind send_kind = {.destroy = destroy_send, .start = start_send};

static int send_init(PARTITIONED_PARAMETERS(const void *, MPI_Count))
{
    static const struct request_kind greeting_kind = {.destroy = request_free_record};
    struct partitioned base = {0};
    TRY(partitioned_check(&base, PARTITIONED_ARGUMENTS));
    struct sender *send =
        runtime_alloc(1, sizeof *send + (base.partitions / WORD_BITS + 1) * sizeof *send->bits);
    *send = (struct sender){base, .order = runtime_alloc(base.partitions, sizeof(int)), .task.step = step};
    *request = send->handle = partitioned_publish(&send->base, &send_kind, SENDER);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct greeting *greeting = runtime_alloc(1, sizeof *greeting);
    greeting->offer = (struct offer){*request, base.partitions, base.data.capacity};
    p2p_isend_to(&greeting->transfer, &greeting->offer, sizeof greeting->offer, NULL, base.data.peer,
                 base.comm->context + CHANNEL_PARTITION, (uint32_t)tag);
    am_wake(base.data.peer);
    greeting->transfer.request.kind = &greeting_kind;
    return request_abandon(&greeting->transfer.request);
}

/* Those of the list, or without one those from low to high. If one is wrong, none becomes ready. */
static int mark_ready(struct sender *send, const int *list, int low, int high)
{
    struct partitioned *base = &send->base;
    size_t end = send->ready;
    int error = MPI_SUCCESS;
    for (int64_t i = low; i <= high && !error; i++) {
        const int partition = list ? list[i] : (int)i;
        if ((error = partitioned_check_index(base, partition)) || base->data.peer == MPI_PROC_NULL)
            continue;
        if (base->request.state == REQUEST_INACTIVE)
            error = error_set(MPI_ERR_REQUEST, "the request has not been started");
        else if (base->marked[partition])
            error = error_set(MPI_ERR_ARG, "partition %d is ready already", partition);
        else
            base->marked[send->order[end++] = partition] = true;
    }
    while (error && end > send->ready)
        base->marked[send->order[--end]] = false;
    for (; send->ready < end; send->ready++)
        HOOK(partition_ready, base->data.peer, send->handle, base->round, (size_t)send->order[send->ready]);
    return error;
}

static int ready(MPI_Request handle, const int *list, int low, int high, const char *fault)
{
    struct request *request;
    TRY(partitioned_check_request(handle, &send_kind, "MPI_Psend_init", &request));
    struct sender *send = (struct sender *)request;
    const int error = fault ? error_set(MPI_ERR_ARG, "%s", fault) : mark_ready(send, list, low, high);
    if (error)
        return request_blame(request, error);
    /* A lone partition leaves at once, as does the last, but a quick series may share a batch. */
    const uint64_t gap = send->base.set.spans_nodes                          ? STREAM_PUSH_NS
                         : send->base.partition_bytes <= P2P_PARTITION_SHORT ? P2P_PARTITION_GAP_NS
                                                                             : 0;
    const bool last = send->ready == send->base.partitions;
    const bool at_once = !gap || last || runtime_now() - send->tried_at >= gap;
    send_ready(send, at_once);
    if (at_once && send->signalled < send->ready)
        progress_poll(); /* for the clearance, or the link's queue */
    if (at_once && gap && !last)
        send->tried_at = runtime_now();
    if (!request_is_pending(request))
        progress_wake();
    return MPI_SUCCESS;
}

#define PARAMETERS(count_t, ...) PARTITIONED_PARAMETERS(const void *, count_t)
API_COUNTED(Psend_init, ON_COMM(comm), PARAMETERS, send_init(PARTITIONED_ARGUMENTS))
API(Pready, ON_SELF, (int partition, MPI_Request request), ready(request, NULL, partition, partition, NULL))
API(Pready_range, ON_SELF, (int low, int high, MPI_Request request),
    ready(request, NULL, low, high, low > high ? "the range ends before it begins" : NULL))
API(Pready_list, ON_SELF, (int length, const int list[], MPI_Request request),
    ready(request, list, 0, length < 1 ? -1 : length - 1,
          length < 0 || (length && !list) ? "the list is a null pointer, or its length is negative" : NULL))
