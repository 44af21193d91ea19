/* The floor's start and finish, and the transfers of the floors above. */
#include "mpi/p2p/p2p.h"

#include "mpi/p2p/call.h"
#include "mpi/p2p/match.h"

void p2p_admit(int peer)
{
    struct p2p_link *link = &p2p_links[peer];
    link->local = runtime_job.node_of[peer] == runtime_job.node_of[runtime_job.rank];
    if (!link->sent) /* or else it may be throttling us */
        link->short_below = P2P_FRAGMENT_MOST + 1;
}

void p2p_start(void)
{
    peer_table_open(&p2p_links, sizeof *p2p_links);
    for (int peer = 0; peer < runtime_job.size; peer++)
        p2p_admit(peer);
    request_define_completed();
    match_start(runtime_job.size);
    p2p_receiver_start();
    p2p_fetch_start();
}

void p2p_open(bool session)
{
    p2p_users.sessions += session;
    p2p_users.world_has_begun |= !session;
}

void p2p_close(MPI_Session session)
{
    if (session)
        p2p_users.sessions--;
    else
        p2p_users.world_has_ended = true;
    p2p_orphans_drain(NULL, session);
    if (session)
        buffer_detach(session);
}

void p2p_disconnect(const struct comm *comm)
{
    p2p_orphans_drain(comm, NULL);
}

void p2p_finish(void)
{
    buffer_finish();
    match_finish();
    while (p2p_pool.first)
        free(pool_take());
    p2p_sender_finish();
    peer_table_close(&p2p_links);
}

void p2p_detach_buffer(MPI_Comm comm)
{
    buffer_detach(comm);
}

static inline void prepare(struct p2p_transfer *transfer, const void *buffer, size_t count,
                           const struct datatype *type, int peer, uint64_t context, uint32_t tag)
{
    transfer_set_data(transfer, buffer, count, type);
    transfer->envelope = (struct p2p_envelope){context, tag, 0};
    transfer->peer = peer;
    transfer->any_tag = transfer->synchronous = transfer->standard = false;
    transfer_init_unpublished(transfer);
}

bool p2p_try_send(const void *buffer, size_t bytes, int peer, uint64_t context, uint32_t tag)
{
    return p2p_send_short(peer, (struct p2p_envelope){context, tag, 0}, buffer, bytes, LEAVE_AT_ONCE);
}

void p2p_isend_to(struct p2p_transfer *transfer, const void *buffer, size_t count,
                  const struct datatype *type, int peer, uint64_t context, uint32_t tag)
{
    prepare(transfer, buffer, count, type, peer, context, tag);
    p2p_send_start(transfer, LEAVE_AT_ONCE);
}

void p2p_irecv_from(struct p2p_transfer *transfer, void *buffer, size_t count, const struct datatype *type,
                    int peer, uint64_t context, uint32_t tag)
{
    prepare(transfer, buffer, count, type, peer, context, tag);
    p2p_receive_start(transfer);
}

int p2p_wait(struct p2p_transfer *transfer)
{
    request_wait(&transfer->request);
    return transfer->request.error ? p2p_truncated(transfer) : MPI_SUCCESS;
}
