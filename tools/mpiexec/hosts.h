/* Lists of hosts, as files, options and batch systems spell them. */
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
        bool unheeded;        /* it has a binding, an interface or a port of its own */
        int rank;             /* in a rank file, where the name may be +nN for the job's Nth host */
        char *place;          /* in a rank file, if it has one; see places.h */
    } * entries;
    int count;
};

enum hosts_format {
    HOSTS_PLAIN,  /* HOST, HOST:SLOTS or HOST slots=N */
    HOSTS_QUEUES, /* Grid Engine's HOST SLOTS QUEUE PROCESSORS */
    HOSTS_RANKS,  /* rank N=HOST slot=PLACE */
};

/* These add to the list. They return NULL, or a complaint that the caller frees. */
/* A host file's text. `line` is left at the line complained of. */
char *hosts_parse_file(struct host_list *list, enum hosts_format format, const char *text, size_t size,
                       int *line);
/* "a,b:2,c[01-04,07]". */
char *hosts_parse_list(struct host_list *list, const char *text);
/* LSF's "a 2 b 4". */
char *hosts_parse_pairs(struct host_list *list, const char *text);
/* Gives the entries the slots of a Slurm count such as "4(x2),1". */
char *hosts_parse_counts(struct host_list *list, const char *text);

/* Whether the name is one of this host. */
bool hosts_is_local(const char *name);
void hosts_free(struct host_list *list);

#endif
