/* From a program's arguments to blocks and layouts, and from one builder to a collective's six functions. */
#pragma once

#include "mpi/coll/algorithm.h"

/* An array of int, MPI_Count or MPI_Aint. */
struct numbers {
    const void *values;
    size_t width;
};
#define NUMBERS(array) ((struct numbers){array, sizeof *(array)})

enum shape {
    SHAPE_REGULAR, /* one count; the blocks lie end to end */
    SHAPE_PACKED,  /* a count for each; end to end */
    SHAPE_VARYING, /* a count and a displacement in extents for each */
    SHAPE_GENERAL, /* a count, a displacement in bytes and a datatype for each */
};

/* The sending or the receiving arguments of a call, for a buffer with a block for each rank. */
struct side {
    enum shape shape;
    const void *buffer;
    MPI_Count count;
    MPI_Datatype datatype;
    struct numbers counts, displacements;
    const MPI_Datatype *datatypes;
};
#define REGULAR(at, each, type) (&(const struct side){SHAPE_REGULAR, at, .count = (each), .datatype = (type)})
#define PACKED(at, each, type) \
    (&(const struct side){SHAPE_PACKED, at, .counts = NUMBERS(each), .datatype = (type)})
#define VARYING(at, each, offsets, type)                                                                 \
    (&(const struct side){SHAPE_VARYING, at, .counts = NUMBERS(each), .displacements = NUMBERS(offsets), \
                          .datatype = (type)})
#define GENERAL(at, each, offsets, types)                                                                \
    (&(const struct side){SHAPE_GENERAL, at, .counts = NUMBERS(each), .displacements = NUMBERS(offsets), \
                          .datatypes = (types)})

int buffer_refuse(const void *buffer) __attribute__((cold));
int alias_refuse(void) __attribute__((cold));

/* Where a null pointer or a misplaced MPI_IN_PLACE puts the data. */
static inline bool in_first_page(const void *address)
{
    return (uintptr_t)address < 4096;
}

static inline int buffer_check(const void *buffer, struct block block)
{
    if (UNLIKELY(in_first_page(block_start(block)) || buffer == MPI_IN_PLACE) && block_size(block))
        return buffer_refuse(buffer);
    return MPI_SUCCESS;
}

static inline int alias_check(struct block out, struct block in)
{
    if (UNLIKELY(out.at == in.at) && out.type == in.type && block_size(out) && block_size(in))
        return alias_refuse();
    return MPI_SUCCESS;
}

/* These two leave the datatypes held by the schedule. */
static inline int block_check(struct schedule *s, const void *buffer, MPI_Count count, MPI_Datatype datatype,
                              struct block *block)
{
    const struct datatype *type = REQUIRE_COMMITTED_TYPE(datatype, count);
    if (!type->predefined)
        schedule_hold_type(s, type);
    *block = (struct block){(void *)buffer, (size_t)count, type};
    HOOK(data_given, -1, type, block_size(*block));
    return buffer_check(buffer, *block);
}
int layout_check(struct schedule *s, const struct side *side, int blocks, struct layout *layout);

/* Whether this rank is the root, and whether it is one of those that the root serves. In an intracommunicator
 * the root is both; in an intercommunicator the rest of its group is neither. */
struct role {
    bool root, member;
};
int root_check(const struct comm *comm, int root, struct role *role);

static inline bool is_in_place(const struct schedule *s, const void *buffer)
{
    return buffer == MPI_IN_PLACE && !s->comm->inter;
}

int operation_check(struct schedule *s, MPI_Op handle, const struct datatype *type);
/* Of a reduction, at a rank that both gives and gets. */
int operands_check(struct schedule *s, const void *sendbuf, void *recvbuf, MPI_Count count,
                   MPI_Datatype datatype, MPI_Op op, struct block *input, struct block *result);

/* `build` is a call of the builder, in terms of the parameters and of s. */
#define COLL_BLOCKING(name, build, ...)                                                    \
    API_AS(int, name, (__VA_ARGS__))                                                       \
    {                                                                                      \
        struct schedule s[1];                                                              \
        struct comm *object;                                                               \
        API_RUN(name, __builtin_return_address(0),                                         \
                comm_check(comm, &object)                                                  \
                    ? MPI_ERR_COMM                                                         \
                    : (schedule_open(s, object, FORM_BLOCKING), schedule_close(s, build)), \
                ON_COMM(comm));                                                            \
    }

#define COLL_RECORDED(name, form, info, build, ...)                                 \
    API_AS(int, name, (__VA_ARGS__, MPI_Request * request))                         \
    {                                                                               \
        struct schedule *s;                                                         \
        int refusal;                                                                \
        API_RUN(name, __builtin_return_address(0),                                  \
                (refusal = schedule_create(comm, form, info, request, &s), refusal) \
                    ? refusal                                                       \
                    : schedule_publish(s, build, request),                          \
                ON_COMM(comm));                                                     \
    }

#define COLL_FORMS(name, iname, suffix, build, ...)                                   \
    COLL_BLOCKING(name##suffix, build, __VA_ARGS__)                                   \
    COLL_RECORDED(iname##suffix, FORM_NONBLOCKING, MPI_INFO_NULL, build, __VA_ARGS__) \
    COLL_RECORDED(name##_init##suffix, FORM_PERSISTENT, info, build, __VA_ARGS__, MPI_Info info)

/* PARAMETERS is as for API_COUNTED, up to but without the communicator. */
#define COLLECTIVE(name, iname, PARAMETERS, build)                        \
    COLL_FORMS(name, iname, , build, PARAMETERS(int, int), MPI_Comm comm) \
    COLL_FORMS(name, iname, _c, build, PARAMETERS(MPI_Count, MPI_Aint), MPI_Comm comm)

/* The parameters of one side. */
#define SEND_REGULAR(count_t) const void *sendbuf, count_t sendcount, MPI_Datatype sendtype
#define RECEIVE_REGULAR(count_t) void *recvbuf, count_t recvcount, MPI_Datatype recvtype
#define SEND_VARYING(count_t, displacement_t) \
    const void *sendbuf, const count_t sendcounts[], const displacement_t sdispls[], MPI_Datatype sendtype
#define RECEIVE_VARYING(count_t, displacement_t) \
    void *recvbuf, const count_t recvcounts[], const displacement_t rdispls[], MPI_Datatype recvtype

#define OPERANDS(count_t, ...) \
    const void *sendbuf, void *recvbuf, count_t count, MPI_Datatype datatype, MPI_Op op
#define REGULAR_PARAMETERS(count_t, ...) SEND_REGULAR(count_t), RECEIVE_REGULAR(count_t)
#define ALLGATHERV_PARAMETERS(count_t, displacement_t) \
    SEND_REGULAR(count_t), RECEIVE_VARYING(count_t, displacement_t)
#define ALLTOALLV_PARAMETERS(count_t, displacement_t) \
    SEND_VARYING(count_t, displacement_t), RECEIVE_VARYING(count_t, displacement_t)
#define ALLTOALLW_PARAMETERS(count_t, displacement_t)                                \
    const void *sendbuf, const count_t sendcounts[], const displacement_t sdispls[], \
        const MPI_Datatype sendtypes[], void *recvbuf, const count_t recvcounts[],   \
        const displacement_t rdispls[], const MPI_Datatype recvtypes[]

/* The same parameters as a builder's arguments. */
#define OUT_REGULAR REGULAR(sendbuf, sendcount, sendtype)
#define OUT_VARYING VARYING(sendbuf, sendcounts, sdispls, sendtype)
#define OUT_GENERAL GENERAL(sendbuf, sendcounts, sdispls, sendtypes)
#define IN_REGULAR REGULAR(recvbuf, recvcount, recvtype)
#define IN_VARYING VARYING(recvbuf, recvcounts, rdispls, recvtype)
#define IN_GENERAL GENERAL(recvbuf, recvcounts, rdispls, recvtypes)
