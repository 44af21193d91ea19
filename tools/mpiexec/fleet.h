/* The daemons, and the processes that lead to them. */
#ifndef MPIEXEC_FLEET_H
#define MPIEXEC_FLEET_H

#include "tools/mpiexec/link.h"
#include "tools/mpiexec/plan.h"

struct fleet_handlers {
    bool (*received)(int host, const struct message *message); /* false if it makes no sense */
    void (*lost)(int host, bool reached, const char *cause);
    void (*ended)(void); /* no daemon is left; it does not return */
};

void fleet_fork_local(const struct plan *plan, const struct launch *launch,
                      const struct fleet_handlers *handlers);
void fleet_start(struct event_base *base);
void fleet_send(int host, struct message message);
void fleet_broadcast(struct message message);
/* Writes what was sent without waiting for the event loop. */
void fleet_flush(void);
void fleet_reap(void);
/* Tells the daemons to end their ranks. `ended` follows in a bounded time, whatever they do. */
void fleet_stop(void);

#endif
