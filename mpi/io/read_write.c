/* The calls that read and write: one body each for the blocking, the split and the nonblocking ones. */
#include "mpi/comm/construct.h"
#include "mpi/core/request.h"
#include "mpi/io/collective.h"

enum call_flag { READ = 0, WRITE = 1, ALL = 2, AT = 4, SHARED = 8, ORDERED = ALL | SHARED };

struct call {
    unsigned flags;
    MPI_File handle;
    MPI_Offset offset;
    const void *buffer;
    MPI_Count count;
    MPI_Datatype datatype;
};

/* Collective: moves the shared pointer past all ranks' bytes, and gives where ours go. */
static __int128 take_ordered_place(struct file *file, size_t bytes)
{
    struct comm *comm = file->comm;
    uint64_t *sizes = runtime_realloc(NULL, (size_t)comm->size, sizeof *sizes), total = 0, before = 0;
    comm_agreed(coll_allgather_bytes(comm, &(uint64_t){bytes}, sizes, sizeof *sizes));
    for (int rank = 0; rank < comm->size; total += sizes[rank++])
        if (rank == comm->rank)
            before = total;
    free(sizes);
    int64_t start = comm->rank == 0 ? file_move_shared(file, (int64_t)total) : 0;
    comm_agreed(coll_bcast_bytes(comm, &start, sizeof start, 0));
    return (__int128)start + before;
}

/* Checks and places the access, and moves its pointer. An error so far, or here, also becomes its fault,
 * since a collective call goes on so that the other ranks fail too. */
static int prepare(struct access *access, struct file *file, const struct call *call, int error)
{
    *access = (struct access){.file = file};
    if (!error && !(call->flags & SHARED))
        error = FILE_CHECK_SEEKABLE(file);
    if (!error)
        error = access_check(access, file, call->flags & WRITE, call->buffer, call->count, call->datatype);
    __int128 position = call->flags & AT ? (__int128)call->offset * file->view.unit : file->position;
    if ((call->flags & ORDERED) == ORDERED)
        position = take_ordered_place(file, access->end);
    else if (call->flags & SHARED && !error)
        position = file_move_shared(file, (int64_t)access->end);
    if (!error)
        error = access_place(access, position);
    if (!error && !(call->flags & (AT | SHARED)))
        file->position = access->end;
    access->fault = fault_of_class(error);
    return error;
}

static int run(struct file *file, const struct call *call, int error, MPI_Status *status)
{
    struct collective it;
    error = prepare(&it.access, file, call, error);
    if (call->flags & ALL)
        collective_run(&it);
    else
        access_move(&it.access);
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, access_finish(&it.access));
    return error ? error : fault_report(it.access.fault, &file->label);
}

static int blocking(struct call call, MPI_Status *status)
{
    return run(REQUIRE_FILE(call.handle), &call, MPI_SUCCESS, status);
}

/* A beginning that failed needs no end, but gives its error there again. */
static int split_begin(struct call call)
{
    struct file *file = REQUIRE_FILE(call.handle);
    if (file->split.flags && !file->split.error)
        return run(file, &call,
                   error_set(MPI_ERR_IO, "%s has a split collective that has not ended", file->label.text),
                   MPI_STATUS_IGNORE);
    file->split.flags = call.flags;
    return file->split.error = run(file, &call, MPI_SUCCESS, &file->split.status);
}

static int split_end(unsigned flags, MPI_File handle, MPI_Status *status)
{
    struct file *file = REQUIRE_FILE(handle);
    if (file->split.flags != flags)
        return error_set(MPI_ERR_IO, "%s has no split collective of this kind to end", file->label.text);
    file->split.flags = 0;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, status_bytes(&file->split.status));
    if (file->split.error)
        return error_set(file->split.error, "%s: the beginning of this access failed", file->label.text);
    return MPI_SUCCESS;
}

struct file_request {
    struct request request;
    struct collective it;
    MPI_Count bytes;
    bool reported;
    struct file_label label; /* it may outlive the file */
};

static void complete(struct collective *it)
{
    struct file_request *mine = CONTAINER_OF(it, struct file_request, it);
    mine->bytes = access_finish(&it->access);
    mine->request.error = (int)(it->access.fault >> FAULT_CLASS_SHIFT);
    request_complete(&mine->request);
}

static int report(struct request *request, MPI_Status *status)
{
    struct file_request *mine = (struct file_request *)request;
    mine->reported = true;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, mine->bytes);
    if (request->error) /* in case the file is closed */
        error_redirect(handle_lookup(MPI_FILE_NULL, HANDLE_FILE));
    return fault_report(mine->it.access.fault, &mine->label);
}

/* A program that frees a request still hears of its failure. */
static int destroy(struct request *request)
{
    const bool unheard = request->error && !((struct file_request *)request)->reported;
    const int error = unheard ? request_blame(request, report(request, MPI_STATUS_IGNORE)) : MPI_SUCCESS;
    free(request);
    return error;
}

/* It has been done already. */
static int cancel(struct request *request UNUSED)
{
    return MPI_SUCCESS;
}

/* An independent access is done in the call. */
static int nonblocking(struct call call, MPI_Request *request)
{
    static const struct request_kind independent = {.destroy = destroy, .report = report, .cancel = cancel},
                                     collective = {.destroy = destroy, .report = report};
    struct file *file = REQUIRE_FILE(call.handle);
    struct file_request *mine = runtime_realloc(NULL, 1, sizeof *mine);
    request_init(&mine->request, call.flags & ALL ? &collective : &independent, HANDLE_FILE, call.handle);
    mine->label = file->label;
    const int error = prepare(&mine->it.access, file, &call, request ? MPI_SUCCESS : NULL_POINTER(request));
    if (request)
        *request = error ? MPI_REQUEST_NULL : request_publish(&mine->request);
    mine->request.abandoned = mine->reported = error;
    if (call.flags & ALL) {
        collective_launch(&mine->it, complete);
    } else {
        access_move(&mine->it.access);
        complete(&mine->it);
    }
    return error;
}

/* The parameters that come before the count, by the pointer that a call uses. */
#define HEAD_POINTER(buffer_t) MPI_File file, buffer_t buffer
#define HEAD_OFFSET(buffer_t) MPI_File file, MPI_Offset offset, buffer_t buffer
#define VALUE_POINTER 0
#define VALUE_OFFSET offset
#define CALL(flags, PLACE) ((struct call){flags, file, VALUE_##PLACE, buffer, count, datatype})

/* The int form and the _c form. What follows the body ends the parameters. */
#define COUNTED(name, PLACE, buffer_t, body, ...)                                    \
    API(name, ON_FILE(file), (HEAD_##PLACE(buffer_t), int count, __VA_ARGS__), body) \
    API(name##_c, ON_FILE(file), (HEAD_##PLACE(buffer_t), MPI_Count count, __VA_ARGS__), body)
#define BLOCKING(name, flags, PLACE, buffer_t)                                                         \
    COUNTED(File_##name, PLACE, buffer_t, blocking(CALL(flags, PLACE), status), MPI_Datatype datatype, \
            MPI_Status *status)
#define NONBLOCKING(name, flags, PLACE, buffer_t)                                                           \
    COUNTED(File_i##name, PLACE, buffer_t, nonblocking(CALL(flags, PLACE), request), MPI_Datatype datatype, \
            MPI_Request *request)
#define SPLIT(name, flags, PLACE, buffer_t)                                                               \
    COUNTED(File_##name##_begin, PLACE, buffer_t, split_begin(CALL(flags, PLACE)), MPI_Datatype datatype) \
    API(File_##name##_end, ON_FILE(file), (HEAD_POINTER(buffer_t), MPI_Status * status),                  \
        ((void)buffer, split_end(flags, file, status)))

/* MPI_File_read, MPI_File_iread, MPI_File_read_all_begin and so on, and the same for writing. */
#define BOTH(FORM, suffix, flags, PLACE)              \
    FORM(read##suffix, READ | (flags), PLACE, void *) \
    FORM(write##suffix, WRITE | (flags), PLACE, const void *)

BOTH(BLOCKING, , 0, POINTER)
BOTH(BLOCKING, _all, ALL, POINTER)
BOTH(BLOCKING, _at, AT, OFFSET)
BOTH(BLOCKING, _at_all, AT | ALL, OFFSET)
BOTH(BLOCKING, _shared, SHARED, POINTER)
BOTH(BLOCKING, _ordered, ORDERED, POINTER)
BOTH(NONBLOCKING, , 0, POINTER)
BOTH(NONBLOCKING, _all, ALL, POINTER)
BOTH(NONBLOCKING, _at, AT, OFFSET)
BOTH(NONBLOCKING, _at_all, AT | ALL, OFFSET)
BOTH(NONBLOCKING, _shared, SHARED, POINTER)
BOTH(SPLIT, _all, ALL, POINTER)
BOTH(SPLIT, _at_all, AT | ALL, OFFSET)
BOTH(SPLIT, _ordered, ORDERED, POINTER)
