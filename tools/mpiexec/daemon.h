/* The daemon that runs a job's ranks on one host. Its parts share this state. */
#ifndef MPIEXEC_DAEMON_H
#define MPIEXEC_DAEMON_H

#include "tools/mpiexec/link.h"
#include "tools/mpiexec/plan.h"
#include "tools/mpiexec/process.h"

#include <hwloc.h>

#define DAEMON_OPTION "--daemon"

struct daemon {
    struct event_base *base;
    struct link link;
    bool remote; /* started over ssh or srun, not forked by mpiexec */
    struct plan plan;
    int host;
    int *ranks, rank_count; /* this host's, ascending */
    struct launcher_processors processors;
};

extern struct daemon this_host;

/* daemon.c */
_Noreturn void daemon_run(int input, int output, bool remote);
/* Has mpiexec end the job. Frees the cause. */
void daemon_fail(int rank, int status, char *cause);

/* ranks.c */
/* These return whether there is a rank to start next. They report their own failures. */
bool ranks_prepare(void);
bool ranks_start_next(void);
void ranks_signal(int signal);
/* Reports the ranks that have ended. False once no child is left, adopted ones included. */
bool ranks_reap(void);
int ranks_running(void);
/* Kills the ranks and all that they started. */
void ranks_kill(void);

/* binding.c */
/* The part of this host that we may use, loaded on first use. */
hwloc_topology_t binding_topology(void);
int binding_count(int level);
/* The processors of the host's index-th rank. False if it stays unbound. */
bool binding_choose(int index, const struct strings *environment, struct launcher_processors *processors);

/* server.c. These return NULL, or what went wrong. */
const char *server_start(void);
const char *server_admit(int rank, struct strings *environment);
bool server_finish_fence(const char *data, size_t size);

/* streams.c */
/* Makes the rank's three standard descriptors, which the caller closes. False with errno on failure. */
bool streams_open(int rank, int descriptors[3]);
/* Gives the path of one pipe for all ranks' trace events. */
char *streams_open_trace(void);
void streams_give_input(const char *data, size_t size);
void streams_pause(bool paused);
/* Reads on if mpiexec and the link have room again. */
void streams_resume(void);
/* Forwards all that the ranks have written so far, unfinished lines too. */
void streams_drain(void);

#endif
