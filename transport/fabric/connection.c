/* Connected endpoints: one for each peer in use, made on first use. All share one receive context and one
 * completion queue, so nothing but this file tells them from an unconnected endpoint.
 *
 * A peer is idle, then connecting, and then has its endpoint for good. If both sides start at once, the lower
 * rank rejects the other's request, and its own stands. A rank's connection to itself has both ends here.
 * A request that times out is made again, for two minutes: verbs gives a subnet manager only 2 s to answer.
 * Any other refusal ends the job, and so does any loss within it before the shutdown. The progress lock
 * guards all this. */
#include "transport/fabric/internal.h"

enum { PRIVATE_DATA_MOST = 256 };

struct connection {
    struct connection *next;
    struct fid_ep *ep;
    int peer;
    bool accepted, stands;
};

/* What a request brings, and what its rejection for a crossing one does. */
struct greeting {
    uint64_t secret;
    int64_t rank;
};

static struct connection *connections;
static size_t unsettled; /* of those */

void connections_open(void)
{
    struct fi_eq_attr attr = {.wait_obj = fabric.wait_set ? FI_WAIT_SET : FI_WAIT_FD,
                              .wait_set = fabric.wait_set};
    fabric_check(fi_eq_open(fabric.fabric, &attr, &fabric.events, NULL), "fi_eq_open");
    struct fi_rx_attr shared = *fabric.info->rx_attr;
    shared.size = slots.receive_queue;
    fabric.info->rx_attr->size = slots.receives_most;
    fabric_check(fi_srx_context(fabric.domain, &shared, &fabric.ep, NULL), "fi_srx_context");
    fabric_check(fi_passive_ep(fabric.fabric, fabric.info, &fabric.listener, NULL), "fi_passive_ep");
    fabric_check(fi_pep_bind(fabric.listener, &fabric.events->fid, 0), "fi_pep_bind");
    /* All peers may call while this rank is not looking. A provider without the option has a long queue. */
    (void)fi_control(&fabric.listener->fid, FI_BACKLOG, &(int){MAX(runtime_job.size, SOMAXCONN)});
    fabric_check(fi_listen(fabric.listener), "fi_listen");
    peer_table_open(&fabric.listeners, sizeof *fabric.listeners);
    fabric_check(
        fi_getname(fabric_named(), &fabric.listeners[runtime_job.rank], &(size_t){sizeof *fabric.listeners}),
        "fi_getname");
}

void connections_close(void)
{
    for (struct connection *connection; (connection = connections); free(connection)) {
        connections = connection->next;
        if (connection->ep)
            fi_close(&connection->ep->fid);
    }
    fi_close(&fabric.listener->fid);
    fi_close(&fabric.events->fid);
    peer_table_close(&fabric.listeners);
    unsettled = 0;
}

void connection_set_address(int peer, const void *address, size_t size)
{
    memcpy(&fabric.listeners[peer], address, MIN(size, sizeof *fabric.listeners));
}

static _Noreturn void fail(int peer, int error)
{
    char cause[400];
    snprintf(cause, sizeof cause, "%s; %s", fabric_library.strerror(error),
             error == FI_ENOMEM   ? FABRIC_MEMLOCK_REMEDY
             : error == FI_EMFILE ? "raise the limit on open files (ulimit -n)"
                                  : "check firewalls, or name an interface with mpiexec -iface");
    fabric_fail(peer, "the connection", cause);
}

static void check(int result, int peer)
{
    if (result < 0)
        fail(peer, -result);
}

static bool may_ask_again(int peer, int error)
{
    return error == FI_ETIMEDOUT && fabric_seconds_refused(peer) < CONNECTION_PATIENCE_SECONDS;
}

/* Takes the info over. */
static struct fid_ep *open_connection(int peer, struct fi_info *info, bool accepted)
{
    struct connection *connection = runtime_alloc(1, sizeof *connection);
    *connection = (struct connection){.next = connections, .peer = peer, .accepted = accepted};
    connections = connection;
    unsettled++;
    if (!fabric.peers[peer].connecting)
        slots_admit_peer(peer);
    fabric.peers[peer].connecting = true;
    int result;
    do /* older libraries resolve the address here */
        result = fi_endpoint(fabric.domain, info, &connection->ep, connection);
    while (!accepted && may_ask_again(peer, -result));
    check(result, peer);
    fabric_library.freeinfo(info);
    check(fi_ep_bind(connection->ep, &fabric.events->fid, 0), peer);
    check(fi_ep_bind(connection->ep, &fabric.ep->fid, 0), peer);
    check(fi_ep_bind(connection->ep, &fabric.cq->fid, FI_TRANSMIT | FI_RECV), peer);
    check(fi_enable(connection->ep), peer);
    return connection->ep;
}

static struct greeting greeting_for(int peer)
{
    return (struct greeting){fabric.peers[peer].secret, fabric.peers[peer].alias};
}

static void ask(int peer)
{
    struct fi_info *info = fabric_library.dupinfo(fabric.info);
    if (!info)
        runtime_fatal("out of memory");
    free(info->dest_addr);
    info->dest_addrlen = info->src_addrlen;
    info->dest_addr =
        memcpy(runtime_alloc(1, sizeof *fabric.listeners), &fabric.listeners[peer], sizeof *fabric.listeners);
    const struct greeting greeting = greeting_for(peer);
    check(fi_connect(open_connection(peer, info, false), &fabric.listeners[peer], &greeting, sizeof greeting),
          peer);
}

/* The wait has no limit of ours: a peer may be stopped, or busy pinning a huge window. */
void connection_start(int peer)
{
    if (!fabric.peers[peer].secret)
        fabric_fail(peer, "a transfer", "no intercommunicator has joined the two over the network");
    (void)fabric_seconds_refused(peer); /* starts to count them */
    if (!fabric.peers[peer].connecting)
        ask(peer);
    sleep_retry_due = true;
    sleep_end();
}

/* -1 for a stranger. The adapter may pad the data. */
static int sender_of(const void *data, size_t size)
{
    struct greeting greeting;
    if (size < sizeof greeting)
        return -1;
    memcpy(&greeting, data, sizeof greeting);
    return greeting.secret == fabric.secret && (uint64_t)greeting.rank < (uint64_t)runtime_job.peer_count
               ? (int)greeting.rank
               : -1;
}

/* A higher rank has one request out at a time, so if it is connecting already, that is by our own request. */
static void answer(struct fi_info *request, int peer)
{
    if (peer >= 0 && (!peer_precedes(runtime_job.rank, peer) || !fabric.peers[peer].connecting)) {
        check(fi_accept(open_connection(peer, request, true), NULL, 0), peer);
        return;
    }
    const struct greeting greeting = greeting_for(peer < 0 ? runtime_job.rank : peer);
    fi_reject(fabric.listener, request->handle, &greeting, peer < 0 ? 0 : sizeof greeting);
    fabric_library.freeinfo(request);
}

static void establish(struct connection *connection)
{
    struct fabric_peer *peer = &fabric.peers[connection->peer];
    connection->stands = peer->contacted = true; /* a full queue is no longer a sign of a lost peer */
    sockets_close_on_exec(connection->peer);
    unsettled--;
    if (!peer->ep)
        peer->ep = connection->ep;
}

static bool has_accepted(int peer)
{
    const struct connection *connection = connections;
    while (connection && !(connection->accepted && connection->peer == peer))
        connection = connection->next;
    return connection;
}

static void read_error(void)
{
    char data[PRIVATE_DATA_MOST];
    struct fi_eq_err_entry entry = {.err_data = data, .err_data_size = sizeof data};
    if (fi_eq_readerr(fabric.events, &entry, 0) <= 0 || !entry.fid || entry.fid->fclass != FI_CLASS_EP)
        return; /* what the listener cannot take, the other side reports */
    struct connection *connection = entry.fid->context;
    const int peer = connection->peer;
    const bool asking = !connection->accepted && !connection->stands;
    const bool crossed = asking && (has_accepted(peer) || sender_of(data, entry.err_data_size) == peer);
    const bool again = asking && !crossed && may_ask_again(peer, entry.err);
    if (!crossed && !again && !fabric.shutting_down && !(connection->stands && peer_is_guest(peer)))
        fail(peer, entry.err);
    if (connection->stands)
        return;
    unsettled--;
    fi_close(&connection->ep->fid);
    connection->ep = NULL;
    if (again)
        ask(peer);
}

/* A guest finishes when it likes. Whoever started or connected it notices if it has died. */
static void on_hangup(struct connection *connection)
{
    struct fabric_peer *peer = &fabric.peers[connection->peer];
    if (!peer_is_guest(connection->peer))
        fabric_fail(connection->peer, "the connection", "it was lost");
    if (peer->in_flight[POOL_TRANSFER] || peer->in_flight[POOL_SEND])
        return;
    fi_close(&connection->ep->fid);
    connection->ep = peer->ep = NULL;
}

bool connections_poll(void)
{
    static uint64_t looked;
    const uint64_t now = runtime_now();
    if (!unsettled && !sleep_events_due && now - looked < CONNECTION_LOOK_NS)
        return false;
    looked = now;
    sleep_events_due = false;
    for (bool established = false;;) {
        alignas(struct fi_eq_cm_entry) char room[sizeof(struct fi_eq_cm_entry) + PRIVATE_DATA_MOST];
        struct fi_eq_cm_entry *entry = (void *)room;
        uint32_t event;
        const ssize_t size = fi_eq_read(fabric.events, &event, entry, sizeof room, 0);
        if (size == -FI_EAGAIN)
            return established;
        sleep_end();
        if (size == -FI_EAVAIL) {
            read_error();
            continue;
        }
        fabric_check(size, "fi_eq_read");
        if (event == FI_CONNREQ) {
            answer(entry->info, sender_of(entry->data, (size_t)size - sizeof *entry));
        } else if (event == FI_CONNECTED) {
            establish(entry->fid->context);
            established = true;
        } else if (event == FI_SHUTDOWN && !fabric.shutting_down) {
            on_hangup(entry->fid->context);
        }
    }
}
