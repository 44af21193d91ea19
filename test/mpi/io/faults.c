/* Stands in for the system calls, to show what the library asks of them and does with their failures. */
/* ranks: 3 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "test/mpi/io/files.h"

enum { BYTES = 64 << 10, BLOCK = 64 };

static char data[BYTES], got[BYTES];
static struct system {
    int write_error, read_error, sync_error, close_error;
    bool stutters; /* every other call is interrupted, and the rest move little */
    bool is_nfs, is_endless;
    long writes, reads, syncs, locks, direct, drops, fresh_sizes;
    size_t largest;
    off_t next; /* in an endless file */
} fake;

static bool is_ours(int descriptor)
{
    struct stat ours, given;
    return *path && fstat(descriptor, &given) == 0 && stat(path, &ours) == 0 && ours.st_ino == given.st_ino &&
           ours.st_dev == given.st_dev;
}

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

static ssize_t move(long call, long *calls, int error, int descriptor, const void *bytes, size_t size,
                    off_t offset)
{
    if (!is_ours(descriptor))
        return syscall(call, descriptor, bytes, size, offset);
    ++*calls;
    fake.largest = size > fake.largest ? size : fake.largest;
    if (error || (fake.stutters && *calls % 2))
        return refuse(error ? error : EINTR);
    if (!fake.is_endless)
        return syscall(call, descriptor, bytes, fake.stutters && size > 1000 ? 1000 : size, offset);
    EXPECT_EQUAL(offset, fake.next);
    size = size < 0x7ffff000 ? size : 0x7ffff000; /* Linux's limit */
    fake.next += (off_t)size;
    return (ssize_t)size;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    return move(SYS_pwrite64, &fake.writes, fake.write_error, descriptor, bytes, size, offset);
}

ssize_t pread(int descriptor, void *bytes, size_t size, off_t offset)
{
    return move(SYS_pread64, &fake.reads, fake.read_error, descriptor, bytes, size, offset);
}

int fdatasync(int descriptor)
{
    fake.syncs++;
    return fake.sync_error ? refuse(fake.sync_error) : 0;
}

int close(int descriptor)
{
    const bool fails = is_ours(descriptor) && fake.close_error;
    const int result = (int)syscall(SYS_close, descriptor);
    return fails ? refuse(fake.close_error) : result;
}

int fstatfs(int descriptor, struct statfs *system)
{
    const int result = (int)syscall(SYS_fstatfs, descriptor, system);
    if (is_ours(descriptor))
        system->f_type = fake.is_nfs ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC;
    return result;
}

int fcntl(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    const long argument = va_arg(arguments, long);
    va_end(arguments);
    if (!is_ours(descriptor))
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    fake.direct += command == F_SETFL && argument & O_DIRECT;
    fake.locks += command != F_SETFL;
    return 0;
}

int posix_fadvise(int descriptor, off_t offset, off_t size, int advice)
{
    fake.drops += advice == POSIX_FADV_DONTNEED && !offset && !size;
    return 0;
}

/* As glibc's is where the file system has no such call: it reads the blocks that are there. */
int posix_fallocate(int descriptor, off_t offset, off_t size)
{
    struct stat status;
    if (size <= 0 || fstat(descriptor, &status) != 0)
        return EINVAL;
    if (offset < status.st_size && pread(descriptor, &(char){0}, 1, offset) < 0)
        return errno;
    return offset + size > status.st_size && ftruncate(descriptor, offset + size) != 0 ? errno : 0;
}

int statx(int directory, const char *name, int flags, unsigned mask, struct statx *status)
{
    if (flags & AT_STATX_FORCE_SYNC)
        fake.fresh_sizes++;
    return (int)syscall(SYS_statx, directory, name, flags, mask, status);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static MPI_File open_as(int mode)
{
    MPI_File file;
    EXPECT_SUCCESS(MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &file));
    return file;
}

static long total(long own)
{
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return own;
}

static void expect_cause(int code, int class, int cause)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    EXPECT_EQUAL(code, class);
    MPI_Error_string(code, text, &length);
    EXPECT(strstr(text, strrchr(path, '/')) && strstr(text, strerror(cause)),
           "'%s' lacks the file or the cause", text);
}

static void short_calls_are_continued(MPI_File file)
{
    MPI_Status status;
    fake = (struct system){.stutters = true};
    for (int block = BLOCK; block <= BYTES; block *= BYTES / BLOCK) {
        for (int i = 0; i < BYTES; i++)
            data[i] = (char)(i % 251 + rank + block / BYTES);
        interleave(file, block);
        EXPECT_SUCCESS(MPI_File_write_all(file, data, BYTES, MPI_BYTE, &status));
        EXPECT_SUCCESS(MPI_File_read_at(file, 0, got, BYTES, MPI_BYTE, &status));
        EXPECT(count_of(&status, MPI_BYTE) == BYTES && memcmp(got, data, BYTES) == 0, "data was lost");
    }
}

/* Only rank 0 meets the failure, as an aggregator or by itself. */
static void failures_reach_all(MPI_File file)
{
    static const int causes[][2] = {{ENOSPC, MPI_ERR_NO_SPACE}, {EDQUOT, MPI_ERR_QUOTA}, {EIO, MPI_ERR_IO}};
    MPI_Request request;
    set_hint(file, "cb_buffer_size", "16384");
    for (int i = 0; i < 6; i++) {
        const int cause = causes[i % 3][0], class = causes[i % 3][1];
        interleave(file, i < 3 ? BLOCK : BYTES);
        fake = (struct system){.write_error = rank ? 0 : cause, .read_error = rank ? 0 : EIO};
        expect_cause(MPI_File_write_at_all(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE), class, cause);
        expect_cause(MPI_File_read_at_all(file, 0, got, BYTES, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_IO, EIO);
        EXPECT_SUCCESS(MPI_File_iwrite_at_all(file, 0, data, BYTES, MPI_BYTE, &request));
        expect_cause(MPI_Wait(&request, MPI_STATUS_IGNORE), class, cause);
        if (rank == 0) {
            expect_cause(MPI_File_write_shared(file, data, 1, MPI_BYTE, MPI_STATUS_IGNORE), class, cause);
            EXPECT_SUCCESS(MPI_File_iwrite(file, data, 1, MPI_BYTE, &request));
            expect_cause(i % 2 ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Request_free(&request), class,
                         cause);
        }
    }

    /* The failed writes have left no marks, which would fill these holes. */
    fake = (struct system){0};
    interleave(file, BLOCK);
    MPI_File_set_size(file, 0);
    EXPECT_SUCCESS(MPI_File_write_all(file, data, rank ? 0 : BYTES, MPI_BYTE, MPI_STATUS_IGNORE));
    EXPECT_SUCCESS(MPI_File_read_at(file, 0, got, BYTES - BLOCK, MPI_BYTE, MPI_STATUS_IGNORE));
    for (int i = 0; i < BYTES - BLOCK; i++)
        EXPECT_EQUAL(got[i], rank ? 0 : data[i]);
}

static void late_failures_are_reported(void)
{
    for (int at_close = 0; at_close < 2; at_close++) {
        MPI_File file = open_as(MPI_MODE_WRONLY);
        MPI_File_write_at(file, rank, data, 1, MPI_BYTE, MPI_STATUS_IGNORE);
        fake = (struct system){.sync_error = rank == 1 && !at_close ? EDQUOT : 0,
                               .close_error = rank == 1 ? EDQUOT * at_close : 0};
        if (!at_close)
            expect_cause(MPI_File_sync(file), MPI_ERR_QUOTA, EDQUOT);
        expect_cause(MPI_File_close(&file), MPI_ERR_QUOTA, EDQUOT);
        EXPECT(file == MPI_FILE_NULL, "the handle outlived its close");
    }
}

/* The calls grow with the bytes and not with the blocks, and none is larger than its buffer. */
static void buffers_are_bounded(MPI_File file)
{
    enum { BUFFER = 8192 };
    set_hint(file, "cb_buffer_size", "16384");
    set_hint(file, "ind_rd_buffer_size", "8192");
    interleave(file, 8);
    for (int bytes = BYTES / 16; bytes <= BYTES; bytes *= 16) {
        const long buffers = (long)ranks * bytes / 4096;
        fake = (struct system){0};
        MPI_File_write_at_all(file, 0, data, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_read_at_all(file, 0, got, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
        EXPECT(total(fake.writes) <= buffers && total(fake.reads) <= buffers, "too many calls");
        fake.reads = 0;
        MPI_File_read_at(file, 0, got, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
        EXPECT(fake.reads <= buffers && fake.largest <= BUFFER, "%ld reads of up to %zu", fake.reads,
               fake.largest);
    }
    MPI_File_set_atomicity(file, 1);
    MPI_File_write_at(file, 0, data, 80, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_write_shared(file, data, 8, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_set_atomicity(file, 0);
    EXPECT_EQUAL(fake.locks, 0);
}

static void transfers_pass_4_gib(MPI_File file)
{
    const MPI_Count bytes = (INT64_C(5) << 30) + 3;
    MPI_Status status;
    void *memory = mmap(NULL, (size_t)bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(memory != MAP_FAILED, "no address space");
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    fake = (struct system){.is_endless = true, .next = rank * bytes};
    EXPECT_SUCCESS(MPI_File_write_ordered_c(file, memory, bytes, MPI_BYTE, &status));
    EXPECT_EQUAL(count_of(&status, MPI_BYTE), bytes);
    EXPECT_SUCCESS(MPI_File_read_at_c(file, (rank + 1) * bytes, memory, bytes, MPI_BYTE, &status));
    EXPECT_EQUAL(count_of(&status, MPI_BYTE), bytes);
    EXPECT_EQUAL(fake.next, (rank + 2) * bytes);
    munmap(memory, (size_t)bytes);
}

/* A writer passes the client's cache by, and a reader's sync empties it. */
static void nfs_is_not_trusted(void)
{
    for (int is_nfs = 0; is_nfs < 2; is_nfs++) {
        fake = (struct system){.is_nfs = is_nfs};
        MPI_File reader = open_as(MPI_MODE_RDONLY);
        EXPECT_EQUAL(fake.direct, 0);
        MPI_File writer = open_as(MPI_MODE_RDWR);
        EXPECT_EQUAL(fake.direct, is_nfs);
        MPI_File_sync(reader);
        EXPECT(fake.drops == is_nfs && fake.fresh_sizes == is_nfs && !fake.syncs, "a reader's sync");
        MPI_File_write_at(writer, rank, data, 1, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_sync(writer);
        EXPECT_EQUAL(fake.syncs, 1);
        MPI_File_close(&reader);
        MPI_File_close(&writer);
    }
}

static void writers_preallocate(void)
{
    MPI_Offset size;
    MPI_File file = open_as(MPI_MODE_WRONLY);
    MPI_File_set_size(file, 0);
    MPI_File_write_at(file, rank, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE);
    for (int wanted = BYTES; wanted >= 0; wanted -= BYTES / 2) {
        EXPECT_SUCCESS(MPI_File_preallocate(file, wanted));
        MPI_File_get_size(file, &size);
        EXPECT(size == BYTES && read_raw(got, 1, rank) == 1 && *got == 'x', "wrong size or contents");
    }
    MPI_File_close(&file);
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    short_calls_are_continued(file);
    failures_reach_all(file);
    late_failures_are_reported();
    buffers_are_bounded(file);
    transfers_pass_4_gib(file);
    nfs_is_not_trusted();
    writers_preallocate();
    EXPECT_SUCCESS(MPI_File_close(&file));
    return test_finish();
}
