/* Tells a full queue from a lost peer, and ends the job for the latter. */
#include <time.h>

#include "transport/fabric/internal.h"

enum { CONTACT_SECONDS = 20 };

/* A transfer most often fails because its peer has died. The launcher knows how, so it may speak first. */
static _Noreturn void fail(int peer, const char *cause)
{
    runtime_await_verdict();
    const char *provider = fabric.info->fabric_attr->prov_name, *domain = fabric.info->domain_attr->name;
    if (peer < 0)
        runtime_fatal("a transfer over %s (%s) failed: %s", provider, domain, cause);
    runtime_fatal("a transfer to rank %d over %s (%s) failed: %s", peer, provider, domain, cause);
}

void fabric_refused(ssize_t result, int peer)
{
    if (result != -FI_EAGAIN)
        fail(peer, fabric_library.strerror((int)-result));
    sleep_retry_due = true;
    sleep_end();
    /* rxm, tcp and net answer "try again" for as long as they cannot connect. */
    struct fabric_peer *to = &fabric.peers[peer];
    if (to->contacted)
        return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (to->refused_since == 0)
        to->refused_since = (uint32_t)now.tv_sec;
    else if ((uint32_t)now.tv_sec - to->refused_since > CONTACT_SECONDS)
        fail(peer, "no connection within 20 s; check firewalls, or name an interface with mpiexec -iface");
}

void fabric_read_error(void)
{
    struct fi_cq_err_entry entry = {0};
    if (fi_cq_readerr(fabric.cq, &entry, 0) != 1)
        return;
    struct slot *slot = slot_of_context(entry.op_context);
    if (!slot || slot->pool != POOL_RECEIVE)
        fail(slot ? slot->peer : -1, fabric_library.strerror(entry.err));
    /* A stranger's oversized message, or a peer that went away: neither is ours to report. */
    slot_give(slot);
}
