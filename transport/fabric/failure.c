/* Tells a full queue from a lost peer, and ends the job for the latter. */
#include "transport/fabric/internal.h"

enum { CONTACT_SECONDS = 20 };

/* A transfer most often fails because its peer has died. The launcher knows how, so it may speak first. */
void fabric_fail(int peer, const char *what, const char *cause)
{
    char host[HOST_NAME_MAX + 1] = "";
    const struct peer_identity *guest = peer_is_guest(peer) ? peer_guest(peer) : NULL;
    if (peer >= 0 && runtime_job.node_of[peer] != runtime_job.node_of[runtime_job.rank] && !guest)
        runtime_lookup(peer, FABRIC_HOST_KEY, host, sizeof host - 1);
    runtime_await_verdict();
    if (peer < 0)
        runtime_fatal("%s over %s (%s) failed: %s", what, fabric_traits.provider, fabric_traits.device,
                      cause);
    runtime_fatal("%s to rank %d%s on %s over %s (%s) failed: %s", what, guest ? guest->rank : peer,
                  guest ? " of another job" : "",
                  guest   ? guest->host_name
                  : *host ? host
                          : runtime_job.host,
                  fabric_traits.provider, fabric_traits.device, cause);
}

uint32_t fabric_seconds_refused(int peer)
{
    struct fabric_peer *to = &fabric.peers[peer];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (to->refused_since == 0)
        to->refused_since = (uint32_t)now.tv_sec;
    return (uint32_t)now.tv_sec - to->refused_since;
}

void fabric_refused(ssize_t result, int peer)
{
    if (result != -FI_EAGAIN && !fabric.shutting_down && !fabric.peers[peer].leaving)
        fabric_fail(peer, "a transfer", fabric_library.strerror((int)-result));
    sleep_retry_due = true;
    sleep_end();
    /* rxm, tcp and net answer "try again" for as long as they cannot connect. */
    if (!fabric.peers[peer].contacted && fabric_seconds_refused(peer) > CONTACT_SECONDS)
        fabric_fail(peer, "a transfer",
                    "no connection within 20 s; check firewalls, or name an interface with mpiexec -iface");
}

void fabric_read_error(void)
{
    struct fi_cq_err_entry entry = {0};
    if (fi_cq_readerr(fabric.cq, &entry, 0) != 1)
        return;
    struct slot *slot = slot_of_context(entry.op_context);
    if (slot && slot->pool == POOL_SEND && (fabric.shutting_down || fabric.peers[slot->peer].leaving)) {
        /* Credits or news for a peer that has closed. One that has not sees its connection end, and fails. */
        if (fabric.listener)
            fi_shutdown(fabric.peers[slot->peer].ep, 0);
        share_remove(slot);
    } else if (!slot || slot->pool != POOL_RECEIVE) {
        /* For all that goes wrong in the adapter, verbs gives EIO, and the cause in its own code. */
        const char *own =
            entry.err == FI_EIO ? fi_cq_strerror(fabric.cq, entry.prov_errno, NULL, NULL, 0) : NULL;
        fabric_fail(slot ? slot->peer : -1, "a transfer", own ? own : fabric_library.strerror(entry.err));
    }
    /* A receive fails on a stranger's oversized message, or a peer that left: neither is ours to report. */
    slot_give(slot);
}
