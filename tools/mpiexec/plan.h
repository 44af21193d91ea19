/* The plan of a job: what runs where. mpiexec makes it, and sends it to every host's daemon. */
#ifndef MPIEXEC_PLAN_H
#define MPIEXEC_PLAN_H

#include "tools/mpiexec/support.h"

#include <event2/buffer.h>

enum { RANKS_MAX = 1 << 20, HOSTS_MAX = 1 << 16, PATIENCE_DEFAULT = 10 };

/* Among the exports, the second at which a traced job began. Each daemon adds a colon and its pipe. */
#define TRACE_VARIABLE "ORIEL_TRACE"
#define HEAP_VARIABLE "ORIEL_SHARED_HEAP"

enum level {
    LEVEL_DEFAULT,
    LEVEL_NONE,
    LEVEL_HWTHREAD,
    LEVEL_CORE,
    LEVEL_L1CACHE,
    LEVEL_L2CACHE,
    LEVEL_L3CACHE,
    LEVEL_NUMA,
    LEVEL_PACKAGE,
    LEVEL_COUNT
};

struct program {
    struct strings arguments;
    struct strings environment; /* over the job's; a bare name takes that variable away */
    char *directory;            /* absolute */
};

struct placement {
    int host, program;
};

struct plan {
    char *name;
    char *directory;            /* where mpiexec was started */
    struct strings environment; /* mpiexec's own */
    struct strings exports;     /* what options set */
    struct strings hosts;       /* only those that have ranks */
    struct program *programs;
    struct placement *ranks;
    int program_count, size, universe_size;
    int input_rank;        /* who reads mpiexec's standard input; size for nobody */
    int terminal;          /* mpiexec's standard output is one */
    int map_by, bind_to;   /* enum level */
    int width;             /* how many cores or bind_to objects each rank asked for, or 0 */
    int domain_ranks;      /* how many ranks in a row share a map_by object, or 0 to deal them round */
    int rank_by;           /* enum level: a host's ranks go round its objects, or in order up to LEVEL_CORE */
    int hwthreads;         /* places count hardware threads, not cores */
    char *cpu_set;         /* the place that the job keeps to on each host, or NULL or empty */
    struct strings places; /* of a host's ranks in turn, if any; see places.h */
    int places_by_rank;    /* they are those of the job's ranks instead */
    char *memory_nodes;    /* the NUMA nodes that hold the ranks' memory, or NULL or empty */
    int interleaved;       /* over those nodes */
    int merged;            /* a rank's standard error is its standard output */
    int report_bindings;
    int patience; /* the seconds of silence after which a link is lost, or 0 */
};

/* Patterns are NULL where they are not wanted. */
struct output {
    const char *label;    /* the pattern of what starts each line */
    const char *files[3]; /* for each descriptor, the pattern of its file */
    const char *setting;  /* of another MPI, if that names the files: the job can then do without them */
    bool copied;          /* what goes to a file goes to the console too */
    bool exit_codes;
};

/* What mpiexec needs beyond the plan. */
struct launch {
    struct strings ssh; /* empty to use srun */
    int local_host;     /* in the plan's hosts, or -1 */
    int timeout;        /* in seconds, or 0 */
    struct output output;
    const char *trace;    /* the file, or NULL */
    const char *findings; /* the same, for JSON lines */
};

void plan_encode(const struct plan *plan, struct evbuffer *buffer);
/* False unless the bytes are a whole and consistent plan. Either way, plan_free releases it. */
bool plan_decode(struct plan *plan, const char *data, size_t size);
void plan_free(struct plan *plan);

#endif
