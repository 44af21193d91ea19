/* Turns the addresses of a process on this host into functions and source lines, with libdw. */
#ifndef MPIEXEC_SOURCE_H
#define MPIEXEC_SOURCE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct source;

/* The strings last until source_close. */
struct place {
    const char *function, *file; /* or NULL */
    int line;
    const char *object; /* the program or library, without its directory */
    uint64_t offset;    /* in that */
};

/* NULL if there is no libdw, or no such process. */
struct source *source_open(pid_t pid);
void source_close(struct source *source);
struct place source_find(struct source *source, uint64_t address);
/* file:line, or else object+offset. */
char *source_where(struct place place);
/* Stops a thread for a moment, and gives an address within each of its calls, innermost first. That takes the
 * right to trace it, without which there are none. */
int source_unwind(struct source *source, pid_t thread, uint64_t *addresses, int most);

#endif
