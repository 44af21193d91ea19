/* MPI_Put and MPI_Get. To mapped memory, with a predefined type, they are their checks and one copy. */
#include "mpi/rma/operation.h"
#include "transport/node/copy.h"

#define MOVE_ENDS(type)                                         \
    do {                                                        \
        type first, last;                                       \
        memcpy(&first, from, sizeof first);                     \
        memcpy(&last, from + bytes - sizeof last, sizeof last); \
        memcpy(to, &first, sizeof first);                       \
        memcpy(to + bytes - sizeof last, &last, sizeof last);   \
    } while (0)

/* Gives an MPI call's result, so that the short path ends with a jump to it. */
static __attribute__((noinline)) int copy(char *to, const char *from, size_t bytes)
{
    if (bytes > 2 * sizeof(uint64_t))
        node_copy(to, from, bytes);
    else if (bytes >= sizeof(uint64_t))
        MOVE_ENDS(uint64_t);
    else if (bytes >= sizeof(uint32_t))
        MOVE_ENDS(uint32_t);
    else if (bytes >= sizeof(uint16_t))
        MOVE_ENDS(uint16_t);
    else
        *to = *from;
    int success = MPI_SUCCESS;
    KEEP_IN_REGISTER(success);
    return success;
}

#define TARGET(count_t) \
    int rank, MPI_Aint displacement, count_t target_count, MPI_Datatype target_datatype, MPI_Win win
#define PUT(count_t) const void *buffer, count_t count, MPI_Datatype datatype, TARGET(count_t)
#define GET(count_t) void *buffer, count_t count, MPI_Datatype datatype, TARGET(count_t)
#define RPUT(count_t) PUT(count_t), MPI_Request *request
#define RGET(count_t) GET(count_t), MPI_Request *request
#define ARGUMENTS buffer, count, datatype, rank, displacement, target_count, target_datatype, win

/* All three may name `found`. A word, the commonest size, is copied in place. */
#define COPY_QUICKLY(to, from, also)                                                                  \
    struct rma_shortcut found;                                                                        \
    if (LIKELY(count == target_count) && LIKELY(datatype == target_datatype) &&                       \
        rma_shortcut(&found, win, rank, displacement, count, datatype) && LIKELY(buffer) && (also)) { \
        if (LIKELY(found.bytes == sizeof(uint64_t))) {                                                \
            memmove(to, from, sizeof(uint64_t));                                                      \
            return MPI_SUCCESS;                                                                       \
        }                                                                                             \
        if (LIKELY(found.bytes))                                                                      \
            return copy(to, from, found.bytes);                                                       \
    }

static inline bool complete_at_once(MPI_Request *request)
{
    if (request)
        *request = request_completed;
    return request;
}

static inline bool note_store(struct rma_peer *peer)
{
    atomic_store_explicit(&peer->needs_fence, true, memory_order_relaxed);
    return true;
}

static inline int transfer(enum rma_action action, PUT(MPI_Count), MPI_Request **request)
{
    const struct rma_side side = {buffer, count, datatype};
    return rma_operate(&(struct rma_call){action, MPI_OP_NULL, action == ACTION_PUT ? &side : NULL,
                                          action == ACTION_GET ? &side : NULL, NULL, rank, displacement,
                                          target_count, target_datatype, win, request});
}

API_SHORT_COUNTED(Put, ON_WIN(win), PUT, (ARGUMENTS),
                  COPY_QUICKLY(found.target, buffer, note_store(found.peer)),
                  transfer(ACTION_PUT, ARGUMENTS, NULL))
API_SHORT_COUNTED(Get, ON_WIN(win), GET, (ARGUMENTS), COPY_QUICKLY(buffer, found.target, true),
                  transfer(ACTION_GET, ARGUMENTS, NULL))
API_SHORT_COUNTED(Rput, ON_WIN(win), RPUT, (ARGUMENTS, request),
                  COPY_QUICKLY(found.target, buffer, note_store(found.peer) && complete_at_once(request)),
                  transfer(ACTION_PUT, ARGUMENTS, &request))
API_SHORT_COUNTED(Rget, ON_WIN(win), RGET, (ARGUMENTS, request),
                  COPY_QUICKLY(buffer, found.target, complete_at_once(request)),
                  transfer(ACTION_GET, ARGUMENTS, &request))
