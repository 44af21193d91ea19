/* MPI_Put and MPI_Get. To mapped memory, with a predefined type, they are their checks and one copy. */
#include "mpi/rma/operation.h"

#define MOVE_ENDS(type)                                         \
    do {                                                        \
        type first, last;                                       \
        memcpy(&first, from, sizeof first);                     \
        memcpy(&last, from + bytes - sizeof last, sizeof last); \
        memcpy(to, &first, sizeof first);                       \
        memcpy(to + bytes - sizeof last, &last, sizeof last);   \
    } while (0)

/* A few bytes cost less than the call to memcpy would. */
static inline __attribute__((always_inline)) void copy(char *to, const char *from, size_t bytes)
{
    if (LIKELY(bytes == sizeof(uint64_t)))
        memmove(to, from, sizeof(uint64_t));
    else if (bytes > 2 * sizeof(uint64_t))
        memmove(to, from, bytes);
    else if (bytes > sizeof(uint64_t))
        MOVE_ENDS(uint64_t);
    else if (bytes >= sizeof(uint32_t))
        MOVE_ENDS(uint32_t);
    else if (bytes >= sizeof(uint16_t))
        MOVE_ENDS(uint16_t);
    else
        *to = *from;
}

#define TARGET(count_t) \
    int rank, MPI_Aint displacement, count_t target_count, MPI_Datatype target_datatype, MPI_Win win
#define PUT(count_t) const void *buffer, count_t count, MPI_Datatype datatype, TARGET(count_t)
#define GET(count_t) void *buffer, count_t count, MPI_Datatype datatype, TARGET(count_t)
#define RPUT(count_t) PUT(count_t), MPI_Request *request
#define RGET(count_t) GET(count_t), MPI_Request *request
#define ARGUMENTS buffer, count, datatype, rank, displacement, target_count, target_datatype, win

static inline __attribute__((always_inline)) bool copy_quickly(enum rma_action action, PUT(MPI_Count),
                                                               MPI_Request **request)
{
    struct rma_shortcut found;
    if (UNLIKELY(datatype != target_datatype || count != target_count || !buffer || (request && !*request)))
        return false;
    char *target =
        rma_shortcut(&found, win, rank, displacement, count, datatype, request ? SHORT_REQUEST : SHORT_COPY);
    if (UNLIKELY(!target))
        return false;
    if (request)
        **request = request_completed;
    if (action == ACTION_PUT)
        copy(target, buffer, found.bytes);
    else
        copy((void *)buffer, target, found.bytes);
    return true;
}

static inline int transfer(enum rma_action action, PUT(MPI_Count), MPI_Request **request)
{
    const struct rma_side side = {buffer, count, datatype};
    return rma_operate(&(struct rma_call){action, MPI_OP_NULL, action == ACTION_PUT ? &side : NULL,
                                          action == ACTION_GET ? &side : NULL, NULL, rank, displacement,
                                          target_count, target_datatype, win, request});
}

API_SHORT_COUNTED(Put, ON_WIN(win), PUT, (ARGUMENTS), copy_quickly(ACTION_PUT, ARGUMENTS, NULL),
                  transfer(ACTION_PUT, ARGUMENTS, NULL))
API_SHORT_COUNTED(Get, ON_WIN(win), GET, (ARGUMENTS), copy_quickly(ACTION_GET, ARGUMENTS, NULL),
                  transfer(ACTION_GET, ARGUMENTS, NULL))
API_SHORT_COUNTED(Rput, ON_WIN(win), RPUT, (ARGUMENTS, request),
                  copy_quickly(ACTION_PUT, ARGUMENTS, &request), transfer(ACTION_PUT, ARGUMENTS, &request))
API_SHORT_COUNTED(Rget, ON_WIN(win), RGET, (ARGUMENTS, request),
                  copy_quickly(ACTION_GET, ARGUMENTS, &request), transfer(ACTION_GET, ARGUMENTS, &request))
