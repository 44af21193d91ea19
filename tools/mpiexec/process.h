/* Children, signals and the event loop, for mpiexec and its daemons alike. */
#ifndef MPIEXEC_PROCESS_H
#define MPIEXEC_PROCESS_H

#include "runtime/launcher.h"

#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

struct child {
    const char *path;
    char **arguments, **environment;
    int descriptors[3];                           /* its standard input, output and error */
    const struct launcher_processors *processors; /* NULL leaves it unbound */
    bool shielded;                                /* from the terminal's Ctrl-C, Ctrl-\ and Ctrl-Z */
};

/* Blocks the signals that we handle, and adopts orphaned descendants. Call before any thread or child. */
void process_prepare(void);
void process_allow_descriptors(int count);
/* Gives new threads a modest stack, whatever 'ulimit -s' is. False if the PMIx server's still cannot start.
 */
bool process_allow_threads(void);
/* An event loop that calls `handler` for each signal. Only a slower kind of loop can watch regular files. */
struct event_base *process_loop(void (*handler)(int signal), bool regular_files);
/* Calls the handler now for the signals that have arrived. */
void process_take_signals(void);
void process_after(struct event_base *base, int milliseconds, event_callback_fn callback, void *context);

/* Starts a child that is killed if we are. Returns -1 and sets errno if it could not be executed. */
pid_t process_start(const struct child *child);
/* Adopted ones too. Returns how many. */
int process_signal_children(int signal);
/* Kills and reaps every descendant. */
void process_sweep(void);
/* "exited with status 3" or "was killed by signal 11 (Segmentation fault)". */
char *process_describe(int wait_status);

#endif
