/* One rank's descriptor of a file, and every system call on it. Each gives the progress lock up while it
 * runs, so that a slow disk stops neither other threads nor the service of other ranks. */
#pragma once

#include "mpi/core/error.h"

/* 0, or a failure as one number, so that ranks can agree on one by taking the largest. From the top it holds
 * an error class, an errno or 0, and the rank plus 1 once it has been shared. */
typedef int64_t io_fault;
enum { FAULT_CLASS_SHIFT = 48, FAULT_ERRNO_SHIFT = 32 };

static inline io_fault fault_of_class(int class)
{
    return (io_fault) class << FAULT_CLASS_SHIFT;
}

/* What messages call a file: the end of its path, if that is long. */
struct file_label {
    char text[160];
};
struct file_label storage_label(const char *name);
/* MPI_SUCCESS for 0, and otherwise the value of error_set(). */
int fault_report(io_fault fault, const struct file_label *label);

struct storage {
    int descriptor; /* -1 unless it is open */
    bool nfs;
    bool dirty;   /* changed since the last sync */
    mode_t mode;  /* to restore, or 0 */
    size_t block; /* the size of access that the file system prefers */
};

/* `alone` says that no other host has the file open. A new file's permissions may forbid what its creator is
 * doing. It is then open to its owner, and so to the other ranks, until the caller restores them. */
io_fault storage_open(struct storage *storage, const char *name, int flags, mode_t permissions, bool alone);
io_fault storage_close(struct storage *storage);
/* A relative name starts from that directory, which may be AT_FDCWD. */
io_fault storage_delete(int directory, const char *name);

/* *got is less than size only at the end of the file. */
io_fault storage_read(const struct storage *storage, void *data, size_t size, MPI_Offset offset, size_t *got);
io_fault storage_write(struct storage *storage, const void *data, size_t size, MPI_Offset offset);
/* Our writes reach the device, and later reads see what has reached it. */
io_fault storage_sync(struct storage *storage);

io_fault storage_size(const struct storage *storage, MPI_Offset *size);
io_fault storage_truncate(struct storage *storage, MPI_Offset size);
io_fault storage_allocate(struct storage *storage, MPI_Offset size);
