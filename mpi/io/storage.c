/* The system calls on a file, and the error classes of their failures. */
#include "mpi/io/storage.h"

#include <linux/magic.h>
#include <sys/vfs.h>

static int class_of(int cause)
{
    static const int classes[] = {
        [ENOENT] = MPI_ERR_NO_SUCH_FILE, [EEXIST] = MPI_ERR_FILE_EXISTS, [EACCES] = MPI_ERR_ACCESS,
        [EPERM] = MPI_ERR_ACCESS,        [EROFS] = MPI_ERR_READ_ONLY,    [ENOSPC] = MPI_ERR_NO_SPACE,
        [EDQUOT] = MPI_ERR_QUOTA,        [EBUSY] = MPI_ERR_FILE_IN_USE,  [ETXTBSY] = MPI_ERR_FILE_IN_USE,
        [EISDIR] = MPI_ERR_BAD_FILE,     [ENOTDIR] = MPI_ERR_BAD_FILE,   [ENAMETOOLONG] = MPI_ERR_BAD_FILE,
        [ELOOP] = MPI_ERR_BAD_FILE,      [ENOMEM] = MPI_ERR_NO_MEM};
    return (size_t)cause < COUNT_OF(classes) && classes[cause] ? classes[cause] : MPI_ERR_IO;
}

static io_fault fault_of(int cause)
{
    return cause ? fault_of_class(class_of(cause)) | (io_fault)cause << FAULT_ERRNO_SHIFT : 0;
}

/* For a call that fails with -1: gives its errno, or 0. */
#define CALL(call) WITHOUT_LOCK(TEMP_FAILURE_RETRY(call) < 0 ? errno : 0)

struct file_label storage_label(const char *name)
{
    struct file_label label;
    const size_t length = strlen(name), most = sizeof label.text - sizeof "...";
    (void)snprintf(label.text, sizeof label.text, "%s%s", length > most ? "..." : "",
                   name + (length > most ? length - most : 0));
    return label;
}

int fault_report(io_fault fault, const struct file_label *label)
{
    if (!fault)
        return MPI_SUCCESS;
    const int class = (int)(fault >> FAULT_CLASS_SHIFT), cause = (uint16_t)(fault >> FAULT_ERRNO_SHIFT);
    const char *words = cause ? strerror(cause) : "the call failed";
    if (!(uint32_t)fault)
        return error_set(class, "%s: %s", label->text, words);
    return error_set(class, "%s: %s at rank %u", label->text, words, (uint32_t)fault - 1);
}

/* Programs written for ROMIO name the kind of file system before the path. */
static const char *path_of(const char *name)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    return name;
}

/* Linux's NFS client widens a write to the whole of a page that it has cached, and so undoes what another
 * host has written there since. O_DIRECT passes that cache by, and on NFS needs no alignment. */
static int inspect(struct storage *storage, int flags, bool alone)
{
    struct stat status;
    struct statfs system;
    if (fstat(storage->descriptor, &status) < 0 || fstatfs(storage->descriptor, &system) < 0)
        return -1;
    if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return -1;
    }
    const mode_t needed = (flags & O_ACCMODE) == O_RDWR ? S_IRUSR | S_IWUSR : S_IWUSR;
    if (flags & O_CREAT && !status.st_size && ~status.st_mode & needed &&
        fchmod(storage->descriptor, status.st_mode | needed) == 0)
        storage->mode = status.st_mode;
    storage->block = status.st_blksize < FILE_LARGEST_BLOCK ? (size_t)status.st_blksize : FILE_LARGEST_BLOCK;
    storage->nfs = system.f_type == NFS_SUPER_MAGIC;
    const bool direct = storage->nfs && (flags & O_ACCMODE) != O_RDONLY && !alone;
    return direct ? fcntl(storage->descriptor, F_SETFL, O_DIRECT) : 0;
}

io_fault storage_open(struct storage *storage, const char *name, int flags, mode_t permissions, bool alone)
{
    const int cause =
        CALL(storage->descriptor = descriptors_lift(open(path_of(name), flags | O_CLOEXEC, permissions)));
    return fault_of(cause ? cause : CALL(inspect(storage, flags, alone)));
}

/* Linux frees the descriptor even if close fails, so it must not be repeated. */
io_fault storage_close(struct storage *storage)
{
    const int cause = WITHOUT_LOCK(storage->descriptor >= 0 && close(storage->descriptor) < 0 ? errno : 0);
    storage->descriptor = -1;
    return fault_of(cause == EINTR ? 0 : cause);
}

io_fault storage_delete(int directory, const char *name)
{
    return fault_of(CALL(unlinkat(directory, path_of(name), 0)));
}

io_fault storage_read(const struct storage *storage, void *data, size_t size, MPI_Offset offset, size_t *got)
{
    ssize_t part = 1;
    for (*got = 0; *got < size && part; *got += (size_t)part) {
        const int cause =
            CALL(part = pread(storage->descriptor, (char *)data + *got, size - *got, offset + (off_t)*got));
        if (cause)
            return fault_of(cause);
    }
    return 0;
}

io_fault storage_write(struct storage *storage, const void *data, size_t size, MPI_Offset offset)
{
    ssize_t part;
    for (size_t done = 0; done < size; done += (size_t)part) {
        const int cause = CALL(
            part = pwrite(storage->descriptor, (const char *)data + done, size - done, offset + (off_t)done));
        if (cause || !part)
            return fault_of(cause ? cause : ENOSPC);
        storage->dirty = true;
    }
    return 0;
}

/* An NFS client trusts its cached size and pages for up to a minute, unless it is made to ask. */
io_fault storage_size(const struct storage *storage, MPI_Offset *size)
{
    struct statx status;
    const int flags = AT_EMPTY_PATH | (storage->nfs ? AT_STATX_FORCE_SYNC : 0);
    const int cause = CALL(statx(storage->descriptor, "", flags, STATX_SIZE, &status));
    *size = cause ? 0 : (MPI_Offset)status.stx_size;
    return fault_of(cause);
}

io_fault storage_sync(struct storage *storage)
{
    if (storage->dirty) {
        storage->dirty = false;
        const int cause = CALL(fdatasync(storage->descriptor));
        storage->dirty |= cause != 0;
        if (cause && cause != EINVAL) /* which says that a device has nothing to sync */
            return fault_of(cause);
    }
    if (!storage->nfs)
        return 0;
    const int cause = posix_fadvise(storage->descriptor, 0, 0, POSIX_FADV_DONTNEED);
    return cause ? fault_of(cause) : storage_size(storage, &(MPI_Offset){0});
}

io_fault storage_truncate(struct storage *storage, MPI_Offset size)
{
    storage->dirty = true;
    return fault_of(CALL(ftruncate(storage->descriptor, size)));
}

static int reserve(const struct storage *storage, MPI_Offset start, MPI_Offset end)
{
    return CALL((errno = posix_fallocate(storage->descriptor, start, end - start)) ? -1 : 0);
}

/* Where the file system cannot reserve blocks, glibc reads each one below the size that it sees, and writes
 * to the rest. So that size must be fresh, and a descriptor that cannot read starts there. */
io_fault storage_allocate(struct storage *storage, MPI_Offset size)
{
    MPI_Offset end;
    const io_fault fault = storage_size(storage, &end);
    if (fault || !size)
        return fault;
    storage->dirty = true;
    const int cause = reserve(storage, 0, size);
    return fault_of(cause != EBADF ? cause : end < size ? reserve(storage, end, size) : 0);
}
