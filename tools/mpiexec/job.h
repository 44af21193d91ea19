/* mpiexec's own side of a running job: it starts the daemons, hears from them, and judges the outcome. */
#ifndef MPIEXEC_JOB_H
#define MPIEXEC_JOB_H

#include "tools/mpiexec/link.h"
#include "tools/mpiexec/plan.h"

/* What mpiexec needs beyond the plan. */
struct launch {
    struct strings ssh; /* empty to use srun */
    int local_host;     /* in the plan's hosts, or -1 */
    int timeout;        /* in seconds, or 0 */
    bool tag_output;
    const char *trace; /* the file, or NULL */
};

/* job.c */
_Noreturn void job_run(const struct plan *plan, const struct launch *launch);
/* Ends the job. Only the first cause is kept, and it is printed last. It may be NULL. */
void job_fail(int status, char *cause);
bool job_receive(int host, const struct message *message);
void job_lose_host(int host, bool reached, const char *cause);
_Noreturn void job_exit(void);

/* fleet.c: the daemons, and the processes that lead to them */
void fleet_fork_local(const struct plan *plan, const struct launch *launch);
void fleet_start(struct event_base *base);
void fleet_send(int host, struct message message);
void fleet_broadcast(struct message message);
/* Writes what was sent without waiting for the event loop. */
void fleet_flush(void);
void fleet_reap(void);
/* Tells the daemons to end their ranks. job_exit follows in a bounded time, whatever they do. */
void fleet_stop(void);

/* trace.c */
void trace_open(const char *path);
void trace_write(const char *data, size_t size);
void trace_close(void);

/* console.c: mpiexec's standard streams */
void console_start(struct event_base *base, bool tag_output);
/* A rank of -1 is mpiexec itself. */
void console_write(int rank, int fd, const char *data, size_t size);
/* Sends the next piece of standard input to that host, once there is one. */
void console_read_for(int host);
/* Writes what is queued. If the reader stalls, a signal ends the wait, or a moment does when hurried. */
void console_flush(bool hurried);

#endif
