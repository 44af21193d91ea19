/* Up a tree of ranks and down again, so that a rank makes contact with few others for it. */
#include "transport/barrier.h"

#include "runtime/runtime.h"
#include "transport/am.h"
#include "transport/progress.h"

static int heard; /* from the children, and then from the parent */

static void on_arrival(int peer, const void *message, size_t size)
{
    (void)peer, (void)message, (void)size;
    heard++;
    progress_wake();
}

static void tell(int peer)
{
    am_send(peer, AM_BARRIER, NULL, 0, NULL, 0);
    am_wake(peer);
}

void barrier_start(void)
{
    heard = 0;
    am_register(AM_BARRIER, on_arrival);
}

void barrier_wait(void)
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
