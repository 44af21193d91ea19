/* One description of an RMA operation, from which any of the 18 communication calls is made. */
#ifndef ORIEL_TEST_CALLS_H
#define ORIEL_TEST_CALLS_H

#include "window.h"

#include <mpi-ext.h>

enum call { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP, CALLS };
static const char *const call_names[CALLS] = {
    "put", "get", "accumulate", "get_accumulate", "fetch_and_op", "compare_and_swap"};

/* The last two calls have only the plain form. */
enum form { PLAIN, COUNTED, REQUEST, REQUEST_COUNTED, FORMS };

struct buffer {
    void *address;
    int count;
    MPI_Datatype type;
};

/* A get writes to `result`, as the other fetching calls do. */
struct operation {
    enum call call;
    enum form form;
    struct buffer origin, result;
    const void *compare;
    int target;
    MPI_Aint displacement;
    int count;
    MPI_Datatype type;
    MPI_Op op;
};

static inline bool call_fetches(enum call call)
{
    return call != PUT && call != ACCUMULATE;
}

/* Takes the forms in turn. Only a passive-target epoch allows those with a request. */
static inline enum form form_for(enum mode mode, unsigned turn)
{
    return turn % (is_passive(mode) ? FORMS : REQUEST);
}

/* An operation with the same count and type on every side. */
static inline struct operation operation_on(const struct window *w, enum call call, int target, size_t offset,
                                            int count, MPI_Datatype type, void *origin, void *result)
{
    return (struct operation){.call = call,
                              .origin = {origin, count, type},
                              .result = {result, count, type},
                              .target = target,
                              .displacement = window_at(w, target, offset),
                              .count = count,
                              .type = type,
                              .op = MPI_SUM};
}

#define ORIGIN_OF(o) (o)->origin.address, (o)->origin.count, (o)->origin.type
#define RESULT_OF(o) (o)->result.address, (o)->result.count, (o)->result.type
#define TARGET_OF(o) (o)->target, (o)->displacement, (o)->count, (o)->type
#define IN_FORM(form, plain, with_request, ...)               \
    ((form) == PLAIN     ? plain(__VA_ARGS__)                 \
     : (form) == COUNTED ? plain##_c(__VA_ARGS__)             \
     : (form) == REQUEST ? with_request(__VA_ARGS__, request) \
                         : with_request##_c(__VA_ARGS__, request))

/* The request is null unless the form gives one. */
static inline int issue(const struct operation *o, MPI_Win win, MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    switch (o->call) {
    case PUT:
        return IN_FORM(o->form, MPI_Put, MPI_Rput, ORIGIN_OF(o), TARGET_OF(o), win);
    case GET:
        return IN_FORM(o->form, MPI_Get, MPI_Rget, RESULT_OF(o), TARGET_OF(o), win);
    case ACCUMULATE:
        return IN_FORM(o->form, MPI_Accumulate, MPI_Raccumulate, ORIGIN_OF(o), TARGET_OF(o), o->op, win);
    case GET_ACCUMULATE:
        return IN_FORM(o->form, MPI_Get_accumulate, MPI_Rget_accumulate, ORIGIN_OF(o), RESULT_OF(o),
                       TARGET_OF(o), o->op, win);
    case FETCH_AND_OP:
        return MPI_Fetch_and_op(o->origin.address, o->result.address, o->type, o->target, o->displacement,
                                o->op, win);
    default:
        return MPI_Compare_and_swap(o->origin.address, o->compare, o->result.address, o->type, o->target,
                                    o->displacement, win);
    }
}

/* The same with a notification, which the last two calls cannot have. */
static inline int issue_notified(const struct operation *o, int counter, MPI_Win win, MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    switch (o->call) {
    case PUT:
        return IN_FORM(o->form, MPIX_Put_notify, MPIX_Rput_notify, ORIGIN_OF(o), TARGET_OF(o), counter, win);
    case GET:
        return IN_FORM(o->form, MPIX_Get_notify, MPIX_Rget_notify, RESULT_OF(o), TARGET_OF(o), counter, win);
    case ACCUMULATE:
        return IN_FORM(o->form, MPIX_Accumulate_notify, MPIX_Raccumulate_notify, ORIGIN_OF(o), TARGET_OF(o),
                       o->op, counter, win);
    default:
        return IN_FORM(o->form, MPIX_Get_accumulate_notify, MPIX_Rget_accumulate_notify, ORIGIN_OF(o),
                       RESULT_OF(o), TARGET_OF(o), o->op, counter, win);
    }
}

static inline void issue_and_wait(const struct operation *o, MPI_Win win)
{
    MPI_Request request;
    issue(o, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#endif
