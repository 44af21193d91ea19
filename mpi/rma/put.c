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

/* Gives an MPI call's result, which the compiler must not know, so that the short path ends with a jump here.
 */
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

static OUT_OF_LINE int put_slowly(const void *origin, MPI_Count count, MPI_Datatype datatype, int rank,
                                  MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_datatype,
                                  MPI_Win win)
{
    struct rma_place place;
    if (count == target_count && datatype == target_datatype && origin &&
        rma_find_attached(&place, win, rank, displacement, count, datatype)) {
        link_note_store();
        return copy(place.address, origin, place.bytes);
    }
    return rma_operate(&(struct rma_call){LINK_PUT, MPI_OP_NULL, &(struct rma_side){origin, count, datatype},
                                          NULL, NULL, rank, displacement, target_count, target_datatype, win,
                                          NULL, false});
}

/* The body of MPI_Put. */
static ALWAYS_INLINED int put(const char *name, const void *origin, MPI_Count count, MPI_Datatype datatype,
                              int rank, MPI_Aint displacement, MPI_Count target_count,
                              MPI_Datatype target_datatype, MPI_Win win)
{
    if (UNLIKELY(count != target_count) || UNLIKELY(datatype != target_datatype)) {
        api_enter(name);
        return put_slowly(origin, count, datatype, rank, displacement, target_count, target_datatype, win);
    }
    struct rma_place place;
    if (rma_find_mapped(&place, win, rank, displacement, count, datatype) && LIKELY(origin)) {
        link_note_store(); /* for the flush */
        if (LIKELY(place.bytes == sizeof(uint64_t))) {
            memmove(place.address, origin, sizeof(uint64_t));
            return MPI_SUCCESS;
        }
        if (LIKELY(place.bytes))
            return copy(place.address, origin, place.bytes);
    }
    /* A derived type, a dynamic window, memory that is not mapped, a target's first use, or an error. */
    api_enter(name);
    return put_slowly(origin, count, datatype, rank, displacement, count, datatype, win);
}

API_PUBLIC int PMPI_Put(const void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint displacement,
                        int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    return put("MPI_Put", origin, count, datatype, rank, displacement, target_count, target_datatype, win);
}
API_ALIAS(MPI_Put)

static OUT_OF_LINE int get_slowly(void *origin, MPI_Count count, MPI_Datatype datatype, int rank,
                                  MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_datatype,
                                  MPI_Win win)
{
    struct rma_place place;
    if (count == target_count && datatype == target_datatype && origin &&
        rma_find_attached(&place, win, rank, displacement, count, datatype))
        return copy(origin, place.address, place.bytes);
    return rma_operate(&(struct rma_call){LINK_GET, MPI_OP_NULL, NULL,
                                          &(struct rma_side){origin, count, datatype}, NULL, rank,
                                          displacement, target_count, target_datatype, win, NULL, false});
}

/* The body of MPI_Get. */
static ALWAYS_INLINED int get(const char *name, void *origin, MPI_Count count, MPI_Datatype datatype,
                              int rank, MPI_Aint displacement, MPI_Count target_count,
                              MPI_Datatype target_datatype, MPI_Win win)
{
    if (UNLIKELY(count != target_count) || UNLIKELY(datatype != target_datatype)) {
        api_enter(name);
        return get_slowly(origin, count, datatype, rank, displacement, target_count, target_datatype, win);
    }
    struct rma_place place;
    if (rma_find_mapped(&place, win, rank, displacement, count, datatype) && LIKELY(origin)) {
        if (LIKELY(place.bytes == sizeof(uint64_t))) {
            memmove(origin, place.address, sizeof(uint64_t));
            return MPI_SUCCESS;
        }
        if (LIKELY(place.bytes))
            return copy(origin, place.address, place.bytes);
    }
    api_enter(name);
    return get_slowly(origin, count, datatype, rank, displacement, count, datatype, win);
}

API_PUBLIC int PMPI_Get(void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint displacement,
                        int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    return get("MPI_Get", origin, count, datatype, rank, displacement, target_count, target_datatype, win);
}
API_ALIAS(MPI_Get)

/* The body of MPI_Rput and MPI_Rget. */
static ALWAYS_INLINED int copy_with_request(const char *name, enum link_action action, const void *origin,
                                            MPI_Count count, MPI_Datatype datatype, int rank,
                                            MPI_Aint displacement, MPI_Count target_count,
                                            MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
    struct rma_place place;
    if (count == target_count && datatype == target_datatype && origin && request &&
        rma_find_mapped(&place, win, rank, displacement, count, datatype) && place.bytes) {
        *request = request_completed;
        if (action == LINK_GET)
            return copy((void *)origin, place.address, place.bytes);
        link_note_store();
        return copy(place.address, origin, place.bytes);
    }
    const struct rma_side side = {origin, count, datatype};
    api_enter(name);
    return rma_operate(&(struct rma_call){
        action, MPI_OP_NULL, action == LINK_PUT ? &side : NULL, action == LINK_GET ? &side : NULL, NULL, rank,
        displacement, target_count, target_datatype, win, &(MPI_Request *){request}, false});
}

#define PARAMETERS(buffer_t, count_t)                                                       \
    buffer_t origin, count_t count, MPI_Datatype datatype, int rank, MPI_Aint displacement, \
        count_t target_count, MPI_Datatype target_datatype, MPI_Win win
#define ARGUMENTS origin, count, datatype, rank, displacement, target_count, target_datatype, win
#define RPUT(count_t) PARAMETERS(const void *, count_t), MPI_Request *request
#define RGET(count_t) PARAMETERS(void *, count_t), MPI_Request *request

API_NAMED(Put_c, (PARAMETERS(const void *, MPI_Count)), put, ARGUMENTS)
API_NAMED(Get_c, (PARAMETERS(void *, MPI_Count)), get, ARGUMENTS)
API_NAMED_COUNTED(Rput, RPUT, copy_with_request, LINK_PUT, ARGUMENTS, request)
API_NAMED_COUNTED(Rget, RGET, copy_with_request, LINK_GET, ARGUMENTS, request)
