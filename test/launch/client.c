/* Drives runtime/ without MPI. Ranks join the job several times, with one of them slow to leave each time,
 * and must see each round's values. Then rank 0 prints what it has learnt of the processors. */
#include "runtime/runtime.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static int processors(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) ? -1 : CPU_COUNT(&set);
}

int main(void)
{
    for (int round = 0; round < 3; round++) {
        runtime_start();
        int value = 100 * round + runtime_job.rank;
        runtime_publish("value", &value, sizeof value);
        runtime_exchange();
        for (int peer = 0; peer < runtime_job.size; peer++)
            if (runtime_lookup(peer, "value", &value, sizeof value) != sizeof value ||
                value != 100 * round + peer)
                runtime_fatal("round %d has %d from rank %d", round, value, peer);
        if (runtime_job.rank == round)
            usleep(50000);
        runtime_finish();
    }
    if (runtime_job.rank == 0) {
        int bound = processors();
        runtime_unbind_thread();
        printf("oversubscribed %d, bound to %d of %d\n", runtime_job.oversubscribed, bound, processors());
    }
    return 0;
}
