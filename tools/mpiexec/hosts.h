/* Lists of hosts, as host files, options and Slurm spell them. */
#ifndef MPIEXEC_HOSTS_H
#define MPIEXEC_HOSTS_H

#include <stdbool.h>
#include <stddef.h>

enum { UNSTATED = -1 };

/* One entry for each mention, in order. */
struct host_list {
    struct host_entry {
        char *name;
        int slots, max_slots; /* or UNSTATED */
    } * entries;
    int count;
};

/* These add to the list. They return NULL, or a complaint that the caller frees. */
/* A host file's text. `line` is left at the line complained of. */
char *hosts_parse_file(struct host_list *list, const char *text, size_t size, int *line);
/* "a,b:2,c[01-04,07]". */
char *hosts_parse_list(struct host_list *list, const char *text);
/* Gives the entries the slots of a Slurm count such as "4(x2),1". */
char *hosts_parse_counts(struct host_list *list, const char *text);

/* Whether the name is one of this host. */
bool hosts_is_local(const char *name);
void hosts_free(struct host_list *list);

#endif
