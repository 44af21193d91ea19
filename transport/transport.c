/* Starts and stops the parts of the transport, in their order. */
#include "transport/transport.h"

#include "transport/guest.h"
#include "transport/helper.h"
#include "transport/node/node.h"
#include "transport/port.h"

bool transport_has_started(void)
{
    return node_self;
}

bool transport_is_local(int peer)
{
    return node_peer_of(peer);
}

void transport_wake_helper(int peer)
{
    const struct node_peer *local = node_peer_of(peer);
    if (local)
        node_bell_ring(&local->mailbox->helper);
}

void transport_wake(int peer)
{
    const struct node_peer *local = node_peer_of(peer);
    if (local)
        node_bell_ring(&local->mailbox->waiters);
}

uint64_t transport_mark(int peer)
{
    PROGRESS_UNTIL(!am_has_tasks(peer));
    return am_mark(peer);
}

static int heard; /* in the barrier: from the children, and then from the parent */

AM_HANDLER(AM_BARRIER, const void *message UNUSED)
{
    heard++;
    progress_wake();
}

static void tell(int peer)
{
    am_send(peer, AM_BARRIER, NULL, 0, NULL, 0);
    am_wake(peer);
}

/* Unlike the launcher's barrier, it has no time limit. It goes up a tree of ranks and down again, so that a
 * rank makes contact with few others for it. */
static void barrier_wait(void)
{
    const struct runtime_tree tree = runtime_tree(runtime_job.rank, runtime_job.size);
    PROGRESS_UNTIL(heard == tree.children);
    if (runtime_job.rank > 0) {
        tell(tree.parent);
        PROGRESS_UNTIL(heard > tree.children);
    }
    for (int i = 0; i < tree.children; i++)
        tell(tree.first_child + i);
}

void transport_start(void)
{
    am_start();
    heard = 0;
    guests_start();
    node_announce();
    if (runtime_job.node_count > 1)
        fabric_open();
    else
        runtime_exchange();
    node_open();
    helper_start();
}

void transport_finish(void)
{
    if (runtime_job.exchange_times_out)
        barrier_wait();
    guests_take_leave();
    ports_finish();
    PROGRESS_UNTIL(am_is_idle() && (!fabric_traits.open || (fabric_packets_sent() && fabric_is_quiet())));
    fabric_begin_shutdown();
    /* The helpers serve slower ranks while this one is in the launcher's barrier. */
    const unsigned depth = progress_leave();
    runtime_exchange();
    helper_stop();
    progress_return(depth);
    if (fabric_traits.open)
        fabric_close();
    am_finish();
    guests_finish();
    node_close();
}
