/* The daemons of each job, and the processes that lead to them. */
#ifndef MPIEXEC_FLEET_H
#define MPIEXEC_FLEET_H

#include "tools/mpiexec/link.h"
#include "tools/mpiexec/plan.h"

struct fleet;
struct job;

struct fleet_handlers {
    bool (*received)(struct job *job, int host,
                     const struct message *message); /* false if it makes no sense */
    void (*lost)(struct job *job, int host, bool reached, const char *cause);
    void (*ended)(struct job *job); /* none of its daemons is left */
};

/* The first is made before the event loop, since its local daemon is forked. */
struct fleet *fleet_make(struct job *job, const struct plan *plan, const struct launch *launch,
                         const struct fleet_handlers *handlers);
void fleet_start(struct fleet *fleet, struct event_base *base);
/* A fleet of NULL is the first, and a host of -1 is every one. */
void fleet_send(struct fleet *fleet, int host, struct message message);
/* Tells the daemons to end their ranks. `ended` follows in a bounded time, whatever they do. */
void fleet_stop(struct fleet *fleet);

/* These concern all fleets. */
void fleet_broadcast(struct message message);
/* Writes what was sent without waiting for the event loop. */
void fleet_flush(void);
void fleet_reap(void);
/* At the end: kills what a local daemon that was itself killed has left to us. */
void fleet_sweep(void);

#endif
