/* What the ranks of a file do together: agree, move the shared pointer, and take turns. */
#include "mpi/io/file.h"

#include "mpi/comm/construct.h"
#include "mpi/rma/sync.h"

enum { HOME = 0, WORD_SHARED_POINTER = WORD_TOOL, MOST_VALUES = 8 };

int file_check(MPI_File handle, struct file **file)
{
    *file = handle == MPI_FILE_NULL ? NULL : handle_lookup(handle, HANDLE_FILE);
    return handle_outcome(*file, HANDLE_FILE, handle);
}

/* The largest of the complements gives the smallest. */
int file_agree_on(struct file *file, struct agreement terms)
{
    int64_t all[1 + 2 * MOST_VALUES], *const values = all + 1, *const complements = values + terms.count;
    all[0] = file_sign(file, terms.error ? fault_of_class(terms.error) : terms.fault);
    for (size_t i = 0; i < terms.count; i++) {
        values[i] = terms.values[i];
        complements[i] = ~terms.values[i];
    }
    file_await_collectives(file);
    comm_agreed(coll_allreduce(file->comm, all, 1 + terms.count + terms.same, MPI_INT64_T, MPI_MAX));
    TRY(terms.error);
    TRY(fault_report(all[0], &file->label));
    for (size_t i = 0; i < terms.count; i++) {
        if (i < terms.same && values[i] != ~complements[i])
            return error_set(MPI_ERR_NOT_SAME, "%s: the ranks differ in %s", file->label.text, terms.what);
        terms.values[i] = values[i];
    }
    return MPI_SUCCESS;
}

int64_t file_move_shared(struct file *file, int64_t bytes)
{
    struct link_client answer = {0};
    uint64_t before;
    file->shared_moved |= bytes != 0;
    link_atomic(window_link(file->win, HOME), WORD_SHARED_POINTER, LINK_SUM, (uint64_t)bytes, 0, &before,
                &answer);
    PROGRESS_UNTIL(!answer.pending);
    return (int64_t)before;
}

void file_lock(struct file *file, bool exclusive)
{
    PROGRESS_UNTIL(!file->locking);
    file->locking = true;
    lock_internal(file->win, HOME, exclusive ? LOCKED_EXCLUSIVE : LOCKED_SHARED);
}

void file_unlock(struct file *file)
{
    lock_internal(file->win, HOME, UNLOCKED);
    file->locking = false;
    progress_wake();
}
