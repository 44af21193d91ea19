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

/* Gives an MPI call's result, hidden from the compiler, so that the short path ends with a jump here. */
static OUT_OF_LINE int copy(char *to, const char *from, size_t bytes)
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
    __asm__("" : "+r"(success));
    return success;
}

#define PARAMETERS(buffer_t, count_t)                                                       \
    buffer_t origin, count_t count, MPI_Datatype datatype, int rank, MPI_Aint displacement, \
        count_t target_count, MPI_Datatype target_datatype, MPI_Win win
#define ARGUMENTS origin, count, datatype, rank, displacement, target_count, target_datatype, win

/* Here and below the action is LINK_PUT or LINK_GET, and inlining leaves only the one case. */
static ALWAYS_INLINED int copy_mapped(enum link_action action, const void *origin, struct rma_place place)
{
    if (action == LINK_PUT)
        link_note_store(); /* for the flush */
    char *to = action == LINK_PUT ? place.address : (char *)origin;
    const char *from = action == LINK_PUT ? origin : place.address;
    if (UNLIKELY(place.bytes != sizeof(uint64_t)))
        return copy(to, from, place.bytes);
    memmove(to, from, sizeof(uint64_t));
    return MPI_SUCCESS;
}

static ALWAYS_INLINED int operate(enum link_action action, PARAMETERS(const void *, MPI_Count),
                                  MPI_Request **request)
{
    struct rma_place place;
    if (!request && count == target_count && datatype == target_datatype && origin) {
        if (rma_find_attached(&place, win, rank, displacement, count, datatype))
            return copy_mapped(action, origin, place);
        const struct link_work work = {(uint8_t)action, .operand = action == LINK_PUT ? origin : NULL,
                                       .result = action == LINK_GET ? (char *)origin : NULL};
        SUCCEED_IF(rma_try_link(work, win, rank, displacement, count, datatype));
    }
    const struct rma_side side = {origin, count, datatype};
    return rma_operate(&(struct rma_call){action, MPI_OP_NULL, action == LINK_PUT ? &side : NULL,
                                          action == LINK_GET ? &side : NULL, NULL, rank, displacement,
                                          target_count, target_datatype, win, request, false});
}

static OUT_OF_LINE int put_slowly(PARAMETERS(const void *, MPI_Count))
{
    return operate(LINK_PUT, ARGUMENTS, NULL);
}

static OUT_OF_LINE int get_slowly(PARAMETERS(const void *, MPI_Count))
{
    return operate(LINK_GET, ARGUMENTS, NULL);
}

/* The body of MPI_Put and MPI_Get. */
static ALWAYS_INLINED int put_or_get(const char *name, enum link_action action,
                                     PARAMETERS(const void *, MPI_Count))
{
    if (UNLIKELY(count != target_count) || UNLIKELY(datatype != target_datatype)) {
        api_enter(name);
        return (action == LINK_PUT ? put_slowly : get_slowly)(ARGUMENTS);
    }
    struct rma_place place;
    if (rma_find_mapped(&place, win, rank, displacement, count, datatype) && LIKELY(origin) &&
        (LIKELY(place.bytes == sizeof(uint64_t)) || LIKELY(place.bytes))) /* so a word is tested only once */
        return copy_mapped(action, origin, place);
    /* A derived type, a dynamic window, memory that is not mapped, a target's first use, or an error. */
    api_enter(name);
    return (action == LINK_PUT ? put_slowly : get_slowly)(origin, count, datatype, rank, displacement, count,
                                                          datatype, win);
}

API_PUBLIC int PMPI_Put(const void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint displacement,
                        int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    return put_or_get("MPI_Put", LINK_PUT, ARGUMENTS);
}
API_ALIAS(MPI_Put)

API_PUBLIC int PMPI_Get(void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint displacement,
                        int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    return put_or_get("MPI_Get", LINK_GET, ARGUMENTS);
}
API_ALIAS(MPI_Get)

/* The body of MPI_Rput and MPI_Rget. */
static ALWAYS_INLINED int copy_with_request(const char *name, enum link_action action,
                                            PARAMETERS(const void *, MPI_Count), MPI_Request *request)
{
    struct rma_place place;
    if (count == target_count && datatype == target_datatype && origin && request &&
        rma_find_mapped(&place, win, rank, displacement, count, datatype) && place.bytes) {
        *request = request_completed;
        return copy_mapped(action, origin, place);
    }
    api_enter(name);
    return operate(action, ARGUMENTS, &(MPI_Request *){request});
}

#define RPUT(count_t) PARAMETERS(const void *, count_t), MPI_Request *request
#define RGET(count_t) PARAMETERS(void *, count_t), MPI_Request *request

API_NAMED(Put_c, (PARAMETERS(const void *, MPI_Count)), put_or_get, LINK_PUT, ARGUMENTS)
API_NAMED(Get_c, (PARAMETERS(void *, MPI_Count)), put_or_get, LINK_GET, ARGUMENTS)
API_NAMED_COUNTED(Rput, RPUT, copy_with_request, LINK_PUT, ARGUMENTS, request)
API_NAMED_COUNTED(Rget, RGET, copy_with_request, LINK_GET, ARGUMENTS, request)
