/* An open file, and what its ranks share through its window: a pointer and a lock. The progress lock guards
 * all of it. No tool of mpi/lab sees the window. */
#pragma once

#include "mpi/core/comm.h"
#include "mpi/io/storage.h"
#include "mpi/io/view.h"

enum file_hint { HINT_BUFFER_SIZE, HINT_AGGREGATORS, HINT_UNBUFFERED, HINT_SIEVE_SIZE, FILE_HINTS };

/* collective.c. Every rank knows the same, but for the blocks, which only an aggregator has. */
struct file_buffer {
    size_t capacity;    /* of a chunk; 0 until the first use */
    int64_t *addresses; /* by aggregator, after a word for the outcome of their exchange */
    char *block;
};

struct file {
    struct error_owner owner;
    struct comm *comm; /* of its own */
    struct window *win;
    struct storage storage;
    int amode;
    char *name;
    struct file_label label;
    int directory;             /* where rank 0 was at the open, if it must delete the file */
    int permissions;           /* as a hint gave them, or -1 */
    int64_t hints[FILE_HINTS]; /* the same at every rank */

    struct view view;
    size_t position;   /* the individual pointer */
    bool shared_moved; /* by this rank, since the view was set */
    bool atomic;
    bool locking; /* one of our threads has the lock, or is asking for it */
    struct file_buffer buffer;
    TAILQ_HEAD(, collective) collectives; /* only the first runs */

    /* A split collective does its work at the beginning, and keeps the outcome for the end. */
    struct {
        unsigned flags; /* of the call, or 0 if none has begun */
        int error;
        MPI_Status status;
    } split;
};

int file_check(MPI_File handle, struct file **file);
#define REQUIRE_FILE(handle) REQUIRE_OBJECT(struct file, file_check, handle)

/* An error of that class if the file was opened with that mode. */
#define FILE_REFUSE(file, mode, class) \
    ((file)->amode & (mode) ? error_set(class, "%s was opened with " #mode, (file)->label.text) : MPI_SUCCESS)
#define FILE_CHECK_SEEKABLE(file) FILE_REFUSE(file, MPI_MODE_SEQUENTIAL, MPI_ERR_UNSUPPORTED_OPERATION)
#define FILE_CHECK_WRITABLE(file) FILE_REFUSE(file, MPI_MODE_RDONLY, MPI_ERR_READ_ONLY)

static inline void file_await_collectives(const struct file *file)
{
    PROGRESS_UNTIL(TAILQ_EMPTY(&file->collectives));
}

/* Marks a fault as this rank's, before ranks compare theirs. */
static inline io_fault file_sign(const struct file *file, io_fault fault)
{
    return fault && !(uint32_t)fault ? fault | (file->comm->rank + 1) : fault;
}

/* Collective, and a barrier that follows all earlier collective accesses. It fails everywhere if any rank
 * gives an error, which was the value of error_set(), or a fault. Each value becomes the largest of its kind;
 * the first `same` of them must be that already, and `what` names these. */
struct agreement {
    int error;
    io_fault fault;
    int64_t *values;
    size_t count, same;
    const char *what;
};
int file_agree_on(struct file *file, struct agreement terms);
#define FILE_AGREE(file, ...) file_agree_on(file, (struct agreement){__VA_ARGS__})

/* Adds to the shared pointer, and gives its position before. */
int64_t file_move_shared(struct file *file, int64_t bytes);

/* Atomic mode's lock on the whole file, which readers share. */
void file_lock(struct file *file, bool exclusive);
void file_unlock(struct file *file);
