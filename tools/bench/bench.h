/* oriel-bench: a plain MPI program, so that the same source measures any MPI library. */
#ifndef ORIEL_BENCH_H
#define ORIEL_BENCH_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum memory { MEMORY_ALLOCATED, MEMORY_ALLOC_MEM, MEMORY_MALLOC, MEMORY_DYNAMIC, MEMORY_NONE };
enum group {
    GROUP_MAIN,
    GROUP_SIZES,
    GROUP_ORIGINS,
    GROUP_SCALING,
    GROUP_BUFFERS,
    GROUP_FILES,
    GROUP_THREADS,
    GROUPS
};

/* Who issues a row's operations, and at whom. */
enum traffic {
    TRAFFIC_ONE_WAY, /* rank 0 at rank 1, which waits in a receive */
    TRAFFIC_PAIR,    /* ranks 0 and 1 each have a part */
    TRAFFIC_RING,    /* every rank at the next */
    TRAFFIC_CROWD    /* every rank at rank 0 */
};

/* What a batch must have done, which is checked after it. */
enum effect {
    EFFECT_CHECKED_IN_LOOP,
    EFFECT_COPIES,  /* the target holds the origin's words */
    EFFECT_FETCHES, /* the origin holds the target's words */
    EFFECT_ADDS,    /* each repetition added the origin's words */
    EFFECT_COUNTS   /* each repetition added 1 */
};

/* What a row's size counts. */
enum measure { SIZE_BYTES, SIZE_WINDOWS, SIZE_ATTACHMENTS, SIZE_THREADS };

/* How the ranks' words lie in a row's file. */
enum file_layout { LAYOUT_NO_FILE, LAYOUT_CONTIGUOUS, LAYOUT_SUBARRAY, LAYOUT_INTERLEAVED, LAYOUT_SHARED };

union word {
    int64_t integer;
    double real;
};

struct trial;

struct row {
    const char *name, *meaning;
    void (*repeat)(struct trial *trial, long times); /* NULL for the row of resident memory */
    enum traffic traffic;
    enum effect effect;
    enum measure measure;
    enum group group;
    enum file_layout layout;
    unsigned memories;  /* a bit for each enum memory */
    size_t sizes[8];    /* those in its group; 0 ends the list */
    bool sweeps;        /* also belongs to GROUP_SIZES, from 8 B to 4 MiB */
    bool synchronises;  /* opens its own epochs, and so runs outside lock_all */
    bool real, strided; /* its words are doubles; they lie STRIDE apart at the target */
    bool attaches_alloc_mem;
    int block;        /* of a strided row, in words, if that is more than 1 */
    long repetitions; /* of each batch, if a row's own pauses would make a fitted one too long */
    /* For a row with data of its own: every rank runs these around each batch, untimed. */
    void (*prepare)(struct trial *trial);
    void (*verify)(struct trial *trial);
};

enum { STRIDE = 4 };

/* One row, on one kind of memory, at one size. */
struct bench_case {
    const struct row *row;
    enum memory memory;
    size_t size;
};

/* A case that is being measured. */
struct trial {
    MPI_Comm comm;
    int rank, ranks, target, words, threads;
    MPI_Win window;
    MPI_Aint start; /* of the target's words */
    MPI_Group partner;
    MPI_Datatype strided;
    union word *local, *exposed;
    int64_t *out, *in; /* a row's prepare may allocate these, and they are freed after its last batch */
    int64_t first;     /* what the target's first word holds when a batch begins */
    uint64_t expected; /* a sum, for a row that verifies its own data */
    double uncounted_seconds;
    bool wrong;
    char path[32];
    MPI_File file;
    MPI_Datatype filetype;
    int block; /* of the filetype, in words */
};

struct schedule {
    int batches;
    double batch_seconds;
    long repetitions; /* of each batch; 0 fits them to batch_seconds */
};

struct result {
    double median, least; /* nanoseconds, or KiB; only rank 0 has them */
    bool wrong;
};

enum { MOST_BATCHES = 1000 };

/* Each table ends with a row that has no name. */
extern const struct row bench_rows[], bench_message_rows[], bench_pattern_rows[], bench_handover_rows[],
    bench_application_rows[];

/* Loops of rows.c that other rows build on. */
void repeat_fetch_and_op(struct trial *t, long times);
void repeat_many_puts(struct trial *t, long times);
void repeat_lock(struct trial *t, long times);

/* Ends the job if there is no memory. */
void *bench_allocate(size_t bytes);

/* For the rows that have a file. All are collective, and the loops are for the table. */
void bench_file_set_up(struct trial *t, enum file_layout layout);
void bench_file_prepare(struct trial *t, const struct row *row, int ranks);
void bench_file_verify(struct trial *t, const struct row *row, int ranks, long times);
void bench_file_tear_down(struct trial *t);
void repeat_write_all(struct trial *t, long times);
void repeat_read_all(struct trial *t, long times);
void repeat_read(struct trial *t, long times);
void repeat_append(struct trial *t, long times);
void repeat_open(struct trial *t, long times);

/* Collective over MPI_COMM_WORLD. */
struct result bench_measure(const struct bench_case *what, const struct schedule *schedule);

#endif
