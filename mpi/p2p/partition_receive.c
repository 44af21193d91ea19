/* The receiver of a partitioned message. */
#include "mpi/p2p/partition.h"

struct receiver {
    struct partitioned base;
    int source;
    struct offer offer; /* it has no partitions until it has come */
    struct clearance clearance;
    char *staging;     /* takes the data in place of a buffer that is not contiguous */
    size_t arrived;    /* the sender's partitions below this are known to be there */
    uint64_t reported; /* the latest round whose end the program has seen */
    LIST_ENTRY(receiver) active;
};

static LIST_HEAD(, receiver) receivers;

static size_t received_bytes(const struct receiver *receive)
{
    return MIN(receive->offer.bytes, receive->base.data.capacity);
}

/* The first of the sender's partitions from there on that has not come, or else at least `end`. Acquire, so
 * that the data of those before it follows. */
static size_t first_missing(const struct receiver *receive, size_t from, size_t end)
{
    for (; from < end; from += WORD_BITS - from % WORD_BITS) {
        const uint64_t word =
            atomic_load_explicit(&receive->base.set.control->words[from / WORD_BITS], memory_order_acquire);
        const uint64_t missing = (receive->base.round % 2 ? ~word : word) >> from % WORD_BITS;
        if (missing)
            return from + (size_t)__builtin_ctzll(missing);
    }
    return end;
}

/* Only once in a round, since the program may use a partition as soon as it has arrived. */
static void unpack(struct receiver *receive, size_t partition)
{
    struct partitioned *base = &receive->base;
    const size_t first = partition * base->partition_bytes, total = received_bytes(receive);
    if (!base->marked[partition] && first < total)
        transfer_unpack(&base->data, first, receive->staging + first,
                        MIN(base->partition_bytes, total - first));
    base->marked[partition] = true;
}

static bool poll_receivers(void);
static struct progress_poller poller = {.poll = poll_receivers};

static bool poll_receivers(void)
{
    bool happened = false;
    for (struct receiver *receive = LIST_FIRST(&receivers), *next; receive; receive = next) {
        next = LIST_NEXT(receive, active);
        const size_t before = receive->arrived, all = receive->offer.partitions;
        receive->arrived = first_missing(receive, before, all);
        happened |= receive->arrived > before;
        if (!all || receive->arrived < all)
            continue;
        for (size_t partition = 0; receive->staging && partition < receive->base.partitions; partition++)
            unpack(receive, partition);
        LIST_REMOVE(receive, active);
        if (LIST_EMPTY(&receivers))
            progress_remove_poller(&poller);
        request_complete(&receive->base.request);
    }
    return happened;
}

static void send_clearance(struct receiver *receive)
{
    struct partitioned *base = &receive->base;
    if (!base->set.control) {
        if (!link_set_open(&base->set, (receive->offer.partitions + WORD_BITS - 1) / WORD_BITS))
            runtime_fatal("this host has no memory for the control block of a partitioned receive");
        link_set_expose(&base->set, receive->staging ? receive->staging : base->data.buffer,
                        received_bytes(receive), 1, 0, &receive->clearance.address);
        if (base->set.control->card.memory.registration) /* programs free the buffer before the request */
            fabric_keep_private(base->set.control->card.memory.registration);
        receive->clearance.sender = receive->offer.sender;
    }
    am_send(base->data.peer, AM_PARTITION, &receive->clearance,
            base->round == 1 ? sizeof receive->clearance : offsetof(struct clearance, address), NULL, 0);
    am_push(base->data.peer);
    am_wake(base->data.peer);
}

static int start_receive(struct request *request)
{
    struct receiver *receive = (struct receiver *)request;
    partitioned_begin_round(&receive->base);
    if (!request_is_pending(request))
        return MPI_SUCCESS;
    receive->arrived = 0;
    if (LIST_EMPTY(&receivers))
        progress_add_poller(&poller);
    LIST_INSERT_HEAD(&receivers, receive, active);
    if (receive->offer.partitions)
        send_clearance(receive);
    return MPI_SUCCESS;
}

/* Another thread may end the round while this one waits. */
static void tell_hooks(const struct receiver *receive, size_t first, size_t end, bool last)
{
    const struct partitioned *base = &receive->base;
    for (size_t i = first; UNLIKELY(hooks) && i < end; i++)
        PROGRESS_UNTIL(
            receive->reported == base->round ||
            hooks->partition_arrived(base->data.peer, receive->offer.sender, base->round, i, last));
}

/* Programs written for MPICH read MPI_ERROR, also where the standard leaves it unset. */
static int report_receive(struct request *request, MPI_Status *status)
{
    struct receiver *receive = (struct receiver *)request;
    const struct p2p_transfer *data = &receive->base.data;
    tell_hooks(receive, 0, receive->offer.partitions, false); /* all have come before any is forgotten */
    tell_hooks(receive, 0, receive->offer.partitions, true);
    receive->reported = receive->base.round;
    status_fill(status, receive->source, data->peer == MPI_PROC_NULL ? MPI_ANY_TAG : (int)data->envelope.tag,
                (MPI_Count)received_bytes(receive));
    status->MPI_ERROR = MPI_SUCCESS;
    if (receive->offer.bytes <= data->capacity)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_TRUNCATE, "rank %d's partitions have %zu bytes, and the buffer only %zu",
                     receive->source, (size_t)receive->offer.bytes, data->capacity);
}

static int destroy_receive(struct request *request)
{
    char *staging = ((struct receiver *)request)->staging;
    partitioned_destroy((struct partitioned *)request);
    node_memory_free(staging);
    return MPI_SUCCESS;
}

static const struct request_kind receive_kind = {
    .destroy = destroy_receive, .start = start_receive, .report = report_receive};

static int end_greeting(struct request *request)
{
    struct greeting *greeting = (struct greeting *)request;
    struct receiver *receive = handle_lookup(greeting->receiver, HANDLE_REQUEST);
    if (receive)
        receive->offer = greeting->offer;
    if (receive && receive->base.round)
        send_clearance(receive);
    free(greeting);
    return MPI_SUCCESS;
}

static int receive_init(PARTITIONED_PARAMETERS(void *, MPI_Count))
{
    static const struct request_kind greeting_kind = {.destroy = end_greeting};
    struct partitioned base = {0};
    TRY(partitioned_check(&base, PARTITIONED_ARGUMENTS));
    char *staging = NULL;
    if (base.data.type && base.data.capacity && rank != MPI_PROC_NULL &&
        !(staging = node_memory_alloc(base.data.capacity, 1)))
        return error_set(MPI_ERR_NO_MEM, "this host has no memory to stage %zu bytes", base.data.capacity);
    struct receiver *receive = runtime_alloc(1, sizeof *receive);
    *receive = (struct receiver){base, rank, .staging = staging};
    *request = partitioned_publish(&receive->base, &receive_kind, RECEIVER);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct greeting *greeting = runtime_alloc(1, sizeof *greeting);
    greeting->receiver = *request;
    p2p_irecv_from(&greeting->transfer, &greeting->offer, sizeof greeting->offer, NULL, base.data.peer,
                   base.comm->context + CHANNEL_PARTITION, (uint32_t)tag);
    greeting->transfer.request.kind = &greeting_kind;
    return request_abandon(&greeting->transfer.request);
}

/* A message of no bytes is shared out as if it had some. A partition beyond its end arrives with the last. */
static bool has_arrived(struct receiver *receive, size_t partition)
{
    const size_t all = receive->offer.partitions;
    if (!all)
        return !request_is_pending(&receive->base.request);
    const bool empty = !received_bytes(receive);
    const size_t ours = empty ? all : receive->base.partition_bytes;
    const size_t theirs = empty ? receive->base.partitions : receive->offer.bytes / all;
    const size_t end = MIN(((partition + 1) * ours - 1) / theirs + 1, all);
    const size_t first = MIN(partition * ours / theirs, all - 1);
    if (first_missing(receive, first, end) < end)
        return false;
    tell_hooks(receive, first, end, false);
    if (receive->staging)
        unpack(receive, partition);
    return true;
}

static int arrived(MPI_Request handle, int partition, int *flag)
{
    REQUIRE(flag);
    *flag = true;
    if (handle == MPI_REQUEST_NULL)
        return MPI_SUCCESS;
    struct request *request;
    TRY(partitioned_check_request(handle, &receive_kind, "MPI_Precv_init", &request));
    struct receiver *receive = (struct receiver *)request;
    if (partitioned_check_index(&receive->base, partition))
        return request_blame(request, MPI_ERR_ARG);
    if (request->state == REQUEST_INACTIVE || has_arrived(receive, (size_t)partition))
        return MPI_SUCCESS;
    progress_test();
    *flag = has_arrived(receive, (size_t)partition);
    return MPI_SUCCESS;
}

#define PARAMETERS(count_t, ...) PARTITIONED_PARAMETERS(void *, count_t)
API_COUNTED(Precv_init, ON_COMM(comm), PARAMETERS, receive_init(PARTITIONED_ARGUMENTS))
API(Parrived, ON_SELF, (MPI_Request request, int partition, int *flag), arrived(request, partition, flag))
