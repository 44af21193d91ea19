/* Buffered sends, and the buffers of the process, of sessions and of communicators.
 *
 * An attached buffer is an allowance: the copies live on the heap, and their sizes are charged to it. So it
 * never fragments, it takes whatever the standard's model takes, and an automatic buffer is one with no
 * limit. */

#include "mpi/datatype/object.h"
#include "mpi/p2p/call.h"

/* A copy on its way, or a flush that waits for the copies before it. */
struct buffer_entry {
    struct p2p_transfer transfer;
    TAILQ_ENTRY(buffer_entry) link;
    struct buffer *buffer;
    bool flush;
    char data[];
};
_Static_assert(sizeof(struct buffer_entry) <= MPI_BSEND_OVERHEAD,
               "the program allows this much for each message");

struct buffer {
    struct span owner; /* one byte at a communicator's or a session's handle, or at NULL for the process */
    void *address;
    size_t size, used;
    TAILQ_HEAD(, buffer_entry) entries;
};

static void *buffers; /* a set of spans */

static struct buffer *buffer_of(const void *owner)
{
    return (struct buffer *)span_holding(&buffers, (uintptr_t)owner, 1);
}

static void complete_flushes(struct buffer *buffer)
{
    struct buffer_entry *entry;
    while ((entry = TAILQ_FIRST(&buffer->entries)) && entry->flush) {
        TAILQ_REMOVE(&buffer->entries, entry, link);
        request_complete(&entry->transfer.request);
    }
}

static int copy_sent(struct request *request)
{
    struct buffer_entry *entry = (struct buffer_entry *)request;
    struct buffer *buffer = entry->buffer;
    buffer->used -= sizeof *entry + entry->transfer.capacity;
    TAILQ_REMOVE(&buffer->entries, entry, link);
    p2p_orphan_remove(&entry->transfer);
    free(entry);
    complete_flushes(buffer);
    return MPI_SUCCESS;
}

static struct buffer *buffer_serving(const struct comm *comm)
{
    struct buffer *buffer = buffer_of(comm->owner.handle);
    if (!buffer)
        buffer = buffer_of(comm->group->session);
    return buffer ? buffer : buffer_of(NULL);
}

static bool has_room(const struct buffer *buffer, size_t bytes)
{
    return buffer->address == MPI_BUFFER_AUTOMATIC || bytes <= buffer->size - buffer->used;
}

int buffer_send(struct p2p_transfer *send, const struct comm *comm)
{
    static const struct request_kind copy_kind = {.destroy = copy_sent};
    send->cancelled = false;
    send->outstanding = 0;
    send->region = NULL;
    if (send->peer == MPI_PROC_NULL)
        return MPI_SUCCESS;
    HOOK(buffer_used, send->buffer, send->type ? send->capacity / send->type->size : send->capacity,
         send->type, USE_READS);
    const size_t bytes = sizeof(struct buffer_entry) + send->capacity;
    struct buffer *buffer = buffer_serving(comm);
    if (buffer && buffer->used) {
        while (progress_poll() && (buffer = buffer_serving(comm)) && !has_room(buffer, bytes)) {
        }
        buffer = buffer_serving(comm);
    }
    if (!buffer)
        return error_set(MPI_ERR_BUFFER, "no buffer is attached for a message of %zu bytes", send->capacity);
    if (!has_room(buffer, bytes))
        return error_set(MPI_ERR_BUFFER,
                         "a message of %zu bytes needs %zu of the attached buffer, and %zu of its "
                         "%zu are free",
                         send->capacity, bytes, buffer->size - buffer->used, buffer->size);
    struct buffer_entry *entry = malloc(bytes);
    if (!entry)
        return error_set(MPI_ERR_NO_MEM, "no memory for a copy of %zu bytes", send->capacity);
    transfer_pack(send, 0, entry->data, send->capacity);
    entry->transfer = (struct p2p_transfer){.request = {.kind = &copy_kind, .abandoned = true},
                                            .buffer = entry->data,
                                            .declared = send->declared,
                                            .capacity = send->capacity,
                                            .envelope = send->envelope,
                                            .peer = send->peer};
    entry->buffer = buffer;
    entry->flush = false;
    buffer->used += bytes;
    p2p_orphan_add(&entry->transfer, comm);
    TAILQ_INSERT_TAIL(&buffer->entries, entry, link);
    send->serial = p2p_links[send->peer].sent;
    p2p_send_start(&entry->transfer, LEAVE_AT_ONCE);
    return MPI_SUCCESS;
}

static struct request *flush_start(struct buffer *buffer)
{
    static const struct request_kind flush_kind = {.destroy = request_free_record,
                                                   .abandon = request_drop_handle};
    struct buffer_entry *entry = runtime_alloc(1, sizeof *entry);
    request_init(&entry->transfer.request, &flush_kind, ON_SELF);
    entry->flush = true;
    if (buffer && !TAILQ_EMPTY(&buffer->entries))
        TAILQ_INSERT_TAIL(&buffer->entries, entry, link);
    else
        request_complete(&entry->transfer.request);
    return &entry->transfer.request;
}

static int flush_and_wait(struct buffer *buffer)
{
    struct request *request = flush_start(buffer);
    request_wait(request);
    return request_free_record(request);
}

void buffer_detach(const void *comm_or_session)
{
    struct buffer *buffer = buffer_of(comm_or_session);
    if (!buffer)
        return;
    span_remove(&buffers, &buffer->owner);
    flush_and_wait(buffer);
    free(buffer);
}

void buffer_finish(void)
{
    tdestroy(buffers, free);
    buffers = NULL;
}

#define OF_PROCESS HANDLE_FREE, NULL

static int check_owner(enum handle_kind kind, const void *owner)
{
    return kind == HANDLE_FREE || handle_lookup(owner, kind) ? MPI_SUCCESS : error_bad_handle(kind, owner);
}

static int attach(enum handle_kind kind, const void *owner, void *address, MPI_Count size)
{
    TRY(check_owner(kind, owner));
    if (address == MPI_BUFFER_AUTOMATIC)
        size = 0;
    if (size < 0)
        return error_set(MPI_ERR_ARG, "size %lld is negative", (long long)size);
    if (!address && size > 0)
        return error_set(MPI_ERR_BUFFER, "the buffer is a null pointer, and size is %lld", (long long)size);
    if (buffer_of(owner))
        return error_set(MPI_ERR_BUFFER, "a buffer is attached already");
    struct buffer *buffer = runtime_alloc(1, sizeof *buffer);
    *buffer = (struct buffer){{(uintptr_t)owner, 1}, .address = address, .size = (size_t)size};
    TAILQ_INIT(&buffer->entries);
    span_insert(&buffers, &buffer->owner);
    return MPI_SUCCESS;
}

/* size points to an int or to an MPI_Count, as its width says. With no buffer, the answer is NULL and 0. */
static int detach(enum handle_kind kind, const void *owner, void *buffer_addr, void *size, size_t width)
{
    TRY(check_owner(kind, owner));
    REQUIRE(buffer_addr);
    REQUIRE(size);
    struct buffer *buffer = buffer_of(owner);
    const size_t bytes = buffer ? buffer->size : 0;
    *(void **)buffer_addr = buffer ? buffer->address : NULL;
    buffer_detach(owner);
    return number_store(size, width, bytes);
}

static int flush(enum handle_kind kind, const void *owner)
{
    TRY(check_owner(kind, owner));
    return flush_and_wait(buffer_of(owner));
}

static int iflush(enum handle_kind kind, const void *owner, MPI_Request *request)
{
    TRY(check_owner(kind, owner));
    return ANSWER(request, request_publish(flush_start(buffer_of(owner))));
}

#define ATTACH(count_t, ...) void *buffer, count_t size
#define DETACH(count_t, ...) void *buffer_addr, count_t *size
#define COMM_ATTACH(count_t, displacement_t) MPI_Comm comm, ATTACH(count_t, displacement_t)
#define COMM_DETACH(count_t, displacement_t) MPI_Comm comm, DETACH(count_t, displacement_t)
#define SESSION_ATTACH(count_t, displacement_t) MPI_Session session, ATTACH(count_t, displacement_t)
#define SESSION_DETACH(count_t, displacement_t) MPI_Session session, DETACH(count_t, displacement_t)

API_COUNTED(Buffer_attach, ON_SELF, ATTACH, attach(OF_PROCESS, buffer, size))
API_COUNTED(Buffer_detach, ON_SELF, DETACH, detach(OF_PROCESS, buffer_addr, size, sizeof *size))
API(Buffer_flush, ON_SELF, (void), flush(OF_PROCESS))
API(Buffer_iflush, ON_SELF, (MPI_Request * request), iflush(OF_PROCESS, request))

API_COUNTED(Comm_attach_buffer, ON_COMM(comm), COMM_ATTACH, attach(ON_COMM(comm), buffer, size))
API_COUNTED(Comm_detach_buffer, ON_COMM(comm), COMM_DETACH,
            detach(ON_COMM(comm), buffer_addr, size, sizeof *size))
API(Comm_flush_buffer, ON_COMM(comm), (MPI_Comm comm), flush(ON_COMM(comm)))
API(Comm_iflush_buffer, ON_COMM(comm), (MPI_Comm comm, MPI_Request *request), iflush(ON_COMM(comm), request))

API_COUNTED(Session_attach_buffer, ON_SESSION(session), SESSION_ATTACH,
            attach(ON_SESSION(session), buffer, size))
API_COUNTED(Session_detach_buffer, ON_SESSION(session), SESSION_DETACH,
            detach(ON_SESSION(session), buffer_addr, size, sizeof *size))
API(Session_flush_buffer, ON_SESSION(session), (MPI_Session session), flush(ON_SESSION(session)))
API(Session_iflush_buffer, ON_SESSION(session), (MPI_Session session, MPI_Request *request),
    iflush(ON_SESSION(session), request))
