/* What the point-to-point calls share and do not inline. */
#include "mpi/p2p/call.h"

#include "transport/guest.h"

const struct request_kind p2p_unpublished;
static TAILQ_HEAD(, p2p_transfer) orphans = TAILQ_HEAD_INITIALIZER(orphans);

int p2p_truncated(const struct p2p_transfer *receive)
{
    return error_set(MPI_ERR_TRUNCATE, "a message of %zu bytes from world rank %d does not fit in %zu bytes",
                     receive->offered, receive->source, receive->capacity);
}

void p2p_orphan_add(struct p2p_transfer *send, const struct comm *comm)
{
    send->session = handle_lookup(comm->group->session, HANDLE_SESSION) ? comm->group->session : NULL;
    TAILQ_INSERT_TAIL(&orphans, send, link);
}

void p2p_orphan_remove(struct p2p_transfer *send)
{
    TAILQ_REMOVE(&orphans, send, link);
}

static struct p2p_transfer *first_orphan(const struct comm *comm, MPI_Session session)
{
    struct p2p_transfer *send = TAILQ_FIRST(&orphans);
    while (send && (comm ? send->envelope.context != comm->context + CHANNEL_P2P : send->session != session))
        send = TAILQ_NEXT(send, link);
    return send;
}

static void give_up(struct p2p_transfer *send)
{
    static bool warned;
    if (!warned)
        runtime_warn("warning: a message of %zu bytes with tag %u was never received, and its receiver's job "
                     "has finished",
                     send->size, send->envelope.tag);
    warned = true;
    p2p_send_settle(send, send->outstanding);
}

/* Only the receiver knows whether it may yet receive a message, so it is asked until it has, or cannot. */
void p2p_orphans_drain(const struct comm *comm, MPI_Session session)
{
    const enum p2p_ending ending = comm ? ENDING_COMM : session ? ENDING_SESSION : ENDING_WORLD;
    struct progress_waiter waiter = {0};
    uint64_t asked_at = 0;
    for (struct p2p_transfer *send, *asked = NULL; (send = first_orphan(comm, session));
         progress_wait(&waiter)) {
        if (!comm && guest_has_left(send->peer)) {
            give_up(send);
            waiter = (struct progress_waiter){0};
            continue;
        }
        if (send == asked && runtime_now() - asked_at < P2P_ORPHAN_LOOK_NS)
            continue;
        asked = send;
        asked_at = runtime_now();
        const struct p2p_orphan orphan = {send->envelope.context, send->serial, ending};
        p2p_tell(send->peer, P2P_ORPHAN, &orphan, sizeof orphan);
    }
}

/* A guest has finished without a verdict, so what it had not taken is cancelled. A buffered send's data is in
 * an orphan. */
static void withdraw(struct p2p_transfer *send)
{
    struct p2p_transfer *data = TAILQ_FIRST(&orphans);
    while (data && (data->peer != send->peer || data->serial != send->serial))
        data = TAILQ_NEXT(data, link);
    data = data ? data : send;
    const size_t untaken = data->outstanding - (data == send);
    send->cancelled |= untaken > 0;
    p2p_send_settle(data, untaken);
}

/* A guest's verdict is awaited here, since it may never come. It goes to a stand-in, so that the send stays
 * pending meanwhile, and no other thread's wait frees it. */
void p2p_send_cancel(struct p2p_transfer *send)
{
    if (UNLIKELY(steering))
        steering->cancel(send);
    if (send->peer == MPI_PROC_NULL || steering)
        return;
    send->request.state = REQUEST_PENDING;
    send->outstanding++;
    struct p2p_transfer verdict = {.outstanding = 1}, *told = peer_is_guest(send->peer) ? &verdict : send;
    const struct p2p_cancel cancel = {transfer_token(told), send->envelope.context, send->serial};
    p2p_tell(send->peer, P2P_CANCEL, &cancel, sizeof cancel);
    if (told == send)
        return;
    PROGRESS_UNTIL(!verdict.outstanding || guest_has_left(send->peer));
    if (verdict.outstanding)
        withdraw(send);
    send->cancelled |= verdict.cancelled;
    p2p_send_settle(send, 1);
    progress_wake();
}
