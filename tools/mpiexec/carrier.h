/* An ssh or srun, whose standard streams lead to daemons. */
#ifndef MPIEXEC_CARRIER_H
#define MPIEXEC_CARRIER_H

#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

enum { COMPLAINT_MAX = 1024 };

struct carrier {
    void (*complained)(struct carrier *carrier); /* optional, and set by the owner */

    char *name;
    int input, output; /* our ends of its standard output and input */
    pid_t pid;         /* 0 once reaped */
    int wait_status;
    struct event *errors;          /* reads its standard error */
    char complaint[COMPLAINT_MAX]; /* the end of what it said there */
};

/* Makes the two pipes, and gives their far ends. */
bool carrier_open_pipes(struct carrier *carrier, int far_ends[2]);
/* Returns NULL, or why it could not be run. */
char *carrier_start(struct carrier *carrier, struct event_base *base, char **command, char **environment);
/* Its name, the event, and what it said. */
char *carrier_quote(struct carrier *carrier, const char *event);
/* The same, where the event is how it ended. */
char *carrier_explain(struct carrier *carrier);
void carrier_kill(struct carrier *carrier);
/* Closes its standard error, and leaves the other two pipes to whoever reads and writes them. */
void carrier_release(struct carrier *carrier);
/* Where other hosts are taken to have mpiexec too. */
char *carrier_own_path(void);

#endif
