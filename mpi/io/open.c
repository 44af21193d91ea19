/* Opens, closes and deletes files, and the other calls on a file as a whole. */

#include "mpi/comm/construct.h"
#include "mpi/io/collective.h"
#include "mpi/io/hints.h"
#include "mpi/rma/rma.h"
#include "mpi/rma/rwlock.h"

static int check_amode(int amode)
{
    const int access = amode & (MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY);
    const char *fault = NULL;
    if (amode < 0 || amode >= 2 * MPI_MODE_WRONLY)
        fault = "has bits that are no mode of a file";
    else if (!access || access & (access - 1))
        fault = "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY";
    else if (access == MPI_MODE_RDONLY && amode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        fault = "has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL";
    else if (access == MPI_MODE_RDWR && amode & MPI_MODE_SEQUENTIAL)
        fault = "has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL";
    return fault ? error_set(MPI_ERR_AMODE, "the access mode %#x %s", (unsigned)amode, fault) : MPI_SUCCESS;
}

static int check_open(const char *filename, int amode, MPI_Info given, const struct info **info,
                      const MPI_File *fh)
{
    REQUIRE(filename);
    REQUIRE(fh);
    TRY(info_check(given, info));
    return check_amode(amode);
}

static io_fault open_descriptor(struct file *file, int creation)
{
    const int amode = file->amode;
    const int access = amode & MPI_MODE_RDONLY ? O_RDONLY : amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
    return storage_open(&file->storage, file->name, access | creation,
                        file->permissions < 0 ? 0666 : (mode_t)file->permissions,
                        amode & MPI_MODE_UNIQUE_OPEN && file->comm->size == 1);
}

/* Rank 0 goes first, so that it alone creates. Another NFS client may remember that the name was missing, and
 * forgets that only to create it. Elsewhere a missing file means that hosts do not share the directory. */
static int open_descriptors(struct file *file)
{
    enum { NFS, BLOCK, SIZE, FOUND };
    const bool first = file->comm->rank == 0;
    const int creation = file->amode & MPI_MODE_CREATE ? O_CREAT : 0;
    int64_t found[FOUND] = {0};
    io_fault fault =
        first ? open_descriptor(file, creation | (creation && file->amode & MPI_MODE_EXCL ? O_EXCL : 0)) : 0;
    if (first && !fault && file->amode & MPI_MODE_APPEND)
        fault = storage_size(&file->storage, &found[SIZE]);
    found[NFS] = file->storage.nfs;
    found[BLOCK] = (int64_t)file->storage.block;
    TRY(FILE_AGREE(file, .fault = fault, .values = found, .count = FOUND));
    const int error = FILE_AGREE(file, .fault = first ? 0 : open_descriptor(file, found[NFS] ? creation : 0));
    if (file->storage.mode)
        (void)fchmod(file->storage.descriptor, file->storage.mode);
    file->storage.block = (size_t)found[BLOCK]; /* collective accesses need it to be the same everywhere */
    file->position = (size_t)found[SIZE];
    return error;
}

static int start(struct file *file, const struct info *info)
{
    int64_t hints[FILE_HINTS];
    TRY(view_make(&file->view, MPI_BYTE, MPI_BYTE, "native", true));
    TRY(open_descriptors(file));
    TRY(window_make_internal(file->comm, 0, 1, MPI_SUCCESS, &file->win));
    if (file->comm->rank == 0) {
        file_move_shared(file, (int64_t)file->position);
        if (file->amode & MPI_MODE_DELETE_ON_CLOSE)
            file->directory = descriptors_lift(open(".", O_PATH | O_CLOEXEC));
    }
    hints_propose(file, info, hints);
    TRY(FILE_AGREE(file, .values = hints, .count = FILE_HINTS));
    hints_take(file, hints);
    return MPI_SUCCESS;
}

static void destroy(struct file *file)
{
    if (file->win) {
        collective_drop_buffer(file);
        window_free_internal(file->win);
    }
    storage_close(&file->storage);
    if (file->directory >= 0)
        close(file->directory);
    view_release(&file->view);
    comm_release(file->comm);
    free(file->name);
    free(file);
}

API_BODY(File_open, ON_FILE(MPI_FILE_NULL),
         (MPI_Comm handle, const char *filename, int amode, MPI_Info given, MPI_File *fh),
         (handle, filename, amode, given, fh))
{
    const struct info *info = NULL;
    if (fh)
        *fh = MPI_FILE_NULL;
    struct comm *comm = REQUIRE_INTRACOMM(handle);
    const char *name = filename ? filename : "";
    struct file *file = runtime_alloc(1, sizeof *file);
    *file = (struct file){.comm = comm_duplicate(comm),
                          .storage.descriptor = -1,
                          .amode = amode,
                          .name = memcpy(runtime_alloc(strlen(name) + 1, 1), name, strlen(name)),
                          .label = storage_label(name),
                          .directory = AT_FDCWD,
                          .collectives = TAILQ_HEAD_INITIALIZER(file->collectives)};
    int error = FILE_AGREE(file, .error = check_open(filename, amode, given, &info, fh),
                           .values = &(int64_t){amode}, .count = 1, .same = 1, .what = "the access mode");
    file->permissions = hints_permissions(info);
    error = error ? error : start(file, info);
    if (error || !fh) {
        destroy(file);
        return error;
    }
    error_owner_start(&file->owner, HANDLE_FILE, handle_create(HANDLE_FILE, file),
                      handle_lookup(MPI_FILE_NULL, HANDLE_FILE));
    *fh = file->owner.handle;
    return MPI_SUCCESS;
}

/* The handle goes even if the call fails. */
API_BODY(File_close, ON_FILE(MPI_FILE_NULL), (MPI_File * fh), (fh))
{
    REQUIRE(fh);
    struct file *file = REQUIRE_FILE(*fh);
    const bool deletes = file->amode & MPI_MODE_DELETE_ON_CLOSE;
    file_await_collectives(file);
    const io_fault unsynced = file->storage.dirty && !deletes ? storage_sync(&file->storage) : 0;
    const io_fault unclosed = storage_close(&file->storage);
    int error = FILE_AGREE(file, .fault = unsynced ? unsynced : unclosed);
    if (deletes) {
        const int late =
            FILE_AGREE(file, .fault = file->comm->rank ? 0 : storage_delete(file->directory, file->name));
        error = late ? late : error;
    }
    if (error)
        error_redirect(&file->owner);
    handle_destroy(*fh);
    *fh = MPI_FILE_NULL;
    error_owner_finish(&file->owner);
    destroy(file);
    return error;
}

API_BODY(File_delete, ON_FILE(MPI_FILE_NULL), (const char *filename, MPI_Info given), (filename, given))
{
    REQUIRE(filename);
    (void)REQUIRE_HINTS(given);
    const struct file_label label = storage_label(filename);
    return fault_report(storage_delete(AT_FDCWD, filename), &label);
}

API_BODY(File_sync, ON_FILE(handle), (MPI_File handle), (handle))
{
    struct file *file = REQUIRE_FILE(handle);
    file_await_collectives(file);
    return FILE_AGREE(file, .fault = storage_sync(&file->storage));
}

static int check_size(const struct file *file, MPI_Offset size)
{
    TRY(FILE_CHECK_WRITABLE(file));
    TRY(FILE_CHECK_SEEKABLE(file));
    return size < 0 ? error_set(MPI_ERR_ARG, "the size is %lld, below 0", (long long)size) : MPI_SUCCESS;
}

static int resize(MPI_File handle, MPI_Offset size, io_fault (*how)(struct storage *, MPI_Offset))
{
    struct file *file = REQUIRE_FILE(handle);
    TRY(FILE_AGREE(file, .error = check_size(file, size), .values = &size, .count = 1, .same = 1,
                   .what = "the size"));
    return FILE_AGREE(file, .fault = file->comm->rank ? 0 : how(&file->storage, size));
}

API_BODY(File_get_size, ON_FILE(handle), (MPI_File handle, MPI_Offset *size), (handle, size))
{
    struct file *file = REQUIRE_FILE(handle);
    REQUIRE(size);
    return fault_report(storage_size(&file->storage, size), &file->label);
}

API_BODY(File_set_atomicity, ON_FILE(handle), (MPI_File handle, int flag), (handle, flag))
{
    struct file *file = REQUIRE_FILE(handle);
    TRY(FILE_AGREE(file, .values = &(int64_t){flag != 0}, .count = 1, .same = 1, .what = "the flag"));
    if (flag && file->comm->size > RWLOCK_MOST_RANKS)
        return error_set(MPI_ERR_UNSUPPORTED_OPERATION, "atomic mode is for at most %d ranks",
                         RWLOCK_MOST_RANKS);
    file->atomic = flag;
    return MPI_SUCCESS;
}

API(File_set_size, ON_FILE(file), (MPI_File file, MPI_Offset size), resize(file, size, storage_truncate))
API(File_preallocate, ON_FILE(file), (MPI_File file, MPI_Offset size), resize(file, size, storage_allocate))
API_QUERY(File_get_atomicity, ON_FILE(handle), (MPI_File handle, int *flag), REQUIRE_FILE(handle), flag,
          it->atomic)
API_QUERY(File_get_amode, ON_FILE(handle), (MPI_File handle, int *amode), REQUIRE_FILE(handle), amode,
          it->amode)
API_QUERY(File_get_group, ON_FILE(handle), (MPI_File handle, MPI_Group *group), REQUIRE_FILE(handle), group,
          group_new_handle(it->comm->group))

ERRHANDLER_CALLS(HANDLE_FILE, MPI_File, File_create_errhandler, File_set_errhandler, File_get_errhandler)
API(File_call_errhandler, ON_FILE(file), (MPI_File file, int errorcode),
    errhandler_call(HANDLE_FILE, file, errorcode))
