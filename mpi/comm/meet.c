/* A meeting has three rounds. In each, every member writes a row, and all members of both groups get all
 * rows.
 *
 *     cards      who and where it is. Each member gives the others numbers, and maps those on its node
 *     routes     its fabric address, if the groups span nodes, and the numbers that it has given
 *     ready      nothing: it only tells that all have read the routes, so that any message can be answered */
#include "mpi/comm/jobs.h"

#include "mpi/comm/construct.h"
#include "mpi/p2p/p2p.h"
#include "transport/guest.h"
#include "transport/port.h"

struct meeting {
    struct comm *local;
    int leader;
    const struct bridge *bridge;
    int ours, all;            /* the numbers of members */
    struct guest_card *cards; /* our group's and then the other's, as are the peers */
    int *peers;
    bool first, several_nodes, several_hosts;
};

/* A job's ranks have consecutive numbers, so one `base` serves for each run of cards of the same job. */
struct route {
    struct fabric_address address;
    int32_t bases[];
};

void bridge_exchange(const struct bridge *bridge, const void *out, size_t out_size, void *in, size_t in_size)
{
    struct p2p_transfer send, receive;
    if (bridge->peer != MPI_PROC_NULL) {
        p2p_irecv_from(&receive, in, in_size, NULL, bridge->peer, bridge->context, bridge->tag);
        p2p_isend_to(&send, out, out_size, NULL, bridge->peer, bridge->context, bridge->tag);
        comm_agreed(p2p_wait(&send));
        comm_agreed(p2p_wait(&receive));
    } else if (!port_exchange(bridge->socket, out, out_size, in, in_size)) {
        runtime_await_verdict();
        runtime_fatal("%s: the other side has ended while the two were connecting", api_call.name);
    }
}

/* Our group's rows, and behind them the other's. */
static void *exchange_rows(const struct meeting *meeting, const void *row, size_t size, size_t their_size)
{
    const size_t ours = (size_t)meeting->ours * size,
                 theirs = (size_t)(meeting->all - meeting->ours) * their_size;
    char *rows = runtime_alloc(ours + theirs, 1);
    comm_agreed(coll_allgather_bytes(meeting->local, row, rows, size));
    if (meeting->local->rank == meeting->leader)
        bridge_exchange(meeting->bridge, rows, ours, rows + ours, theirs);
    comm_agreed(coll_bcast_bytes(meeting->local, rows + ours, theirs, meeting->leader));
    return rows;
}

/* A member whose fabric is closed has all its group on its node, so the leader's choice suits it too. */
static void open_fabric(const struct meeting *meeting)
{
    struct fabric_ways *ways = runtime_alloc(2, sizeof *ways);
    if (meeting->local->rank == meeting->leader) {
        fabric_list_ways(ways, meeting->several_hosts);
        bridge_exchange(meeting->bridge, ways, sizeof *ways, ways + 1, sizeof *ways);
    }
    comm_agreed(coll_bcast_bytes(meeting->local, ways, 2 * sizeof *ways, meeting->leader));
    if (!fabric_traits.open)
        fabric_open_late(ways, ways + 1, meeting->first, meeting->several_hosts);
    free(ways);
}

static int check_fabric(const struct meeting *meeting, const struct fabric_address *const *addresses)
{
    for (int i = 0; i < meeting->all; i++) {
        const struct peer_identity *who = &meeting->cards[i].identity;
        const char *fault = fabric_address_fault(addresses[i], addresses[0], meeting->several_hosts);
        if (fault)
            return error_set(MPI_ERR_OTHER, "the jobs have no network in common: rank %d on %s %s", who->rank,
                             who->host_name, fault);
    }
    return MPI_SUCCESS;
}

/* Which run of its group a card is in. */
static int run_of(const struct guest_card *cards, int index)
{
    int run = 0;
    for (int i = 1; i <= index; i++)
        run += cards[i].identity.job != cards[i - 1].identity.job;
    return run;
}

static size_t route_size(const struct guest_card *cards, int count)
{
    return sizeof(struct route) + (size_t)(run_of(cards, count - 1) / 2 + 1) * 2 * sizeof(int32_t);
}

static int exchange_routes(const struct meeting *meeting)
{
    const int ours = meeting->ours, all = meeting->all;
    const struct guest_card *cards = meeting->cards;
    const size_t size = route_size(cards + ours, all - ours), their_size = route_size(cards, ours);
    struct route *own = runtime_alloc(1, size);
    if (meeting->several_nodes)
        fabric_own_address(&own->address);
    for (int i = ours, run = 0; i < all; i++) {
        run += i > ours && cards[i].identity.job != cards[i - 1].identity.job;
        own->bases[run] = meeting->peers[i] - cards[i].identity.rank;
    }
    char *rows = exchange_rows(meeting, own, size, their_size);
    const struct fabric_address **addresses = runtime_alloc((size_t)all, sizeof(void *));
    for (size_t i = 0, at = 0; i < (size_t)all; at += i++ < (size_t)ours ? size : their_size)
        addresses[i] = (const void *)(rows + at);
    const int code = meeting->several_nodes ? check_fabric(meeting, addresses) : MPI_SUCCESS;
    for (int i = 0, run = run_of(cards, meeting->local->rank); i < all && !code; i++) {
        const struct route *route = (const void *)addresses[i];
        guest_reach(meeting->peers[i], i < ours ? -1 : route->bases[run] + runtime_job.rank,
                    meeting->several_nodes ? &route->address : NULL);
        p2p_admit(meeting->peers[i]);
    }
    free((void *)addresses);
    free(rows);
    free(own);
    return code;
}

int meet(struct comm *local, int leader, const struct bridge *bridge, int remote_size, int *remote_peers)
{
    struct meeting meeting = {local, leader, bridge, .ours = local->size, .all = local->size + remote_size};
    struct guest_card own;
    const int door = guest_write_card(&own);
    meeting.cards = exchange_rows(&meeting, &own, sizeof own, sizeof own);
    meeting.peers = runtime_alloc((size_t)meeting.all, sizeof *meeting.peers);
    bool several_jobs = false;
    for (const struct guest_card *card = meeting.cards; card < meeting.cards + meeting.all; card++) {
        several_jobs |= card->identity.job != own.identity.job;
        meeting.several_nodes |= card->identity.node != own.identity.node;
        meeting.several_hosts |= card->identity.host != own.identity.host;
    }
    const struct peer_identity *one = &meeting.cards[0].identity,
                               *other = &meeting.cards[meeting.ours].identity;
    meeting.first = one->job == other->job ? one->rank < other->rank : one->job < other->job;
    guest_admit(meeting.cards, meeting.ours, meeting.all, meeting.first, door, meeting.peers);
    memcpy(remote_peers, meeting.peers + meeting.ours, (size_t)remote_size * sizeof *remote_peers);

    int code = MPI_SUCCESS;
    if (several_jobs) {
        if (meeting.several_nodes)
            open_fabric(&meeting);
        code = exchange_routes(&meeting);
        free(exchange_rows(&meeting, "", 1, 1));
    }
    free(meeting.peers);
    free(meeting.cards);
    return code;
}
