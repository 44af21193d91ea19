/* What the main library does for libmpifort_abi. */
#include "mpi/init/binding.h"

#include "mpi/core/request.h"
#include "mpi/datatype/object.h"
#include "mpi/lab/lab.h"
#include "mpi/rma/window.h"

void oriel_private_binding_at(const void *start, const void *end)
{
    lab_look_past(start, end);
}

int oriel_private_raise(enum handle_kind kind, int object, const char *call, int code)
{
    return error_raise(kind, handle_from_int(object), call, code);
}

int oriel_private_refuse(int code, const char *words)
{
    return error_set(code, "%s", words);
}

int oriel_private_section_type(const struct section *section, int partitions, MPI_Count count,
                               MPI_Datatype datatype, MPI_Datatype *result)
{
    LOCK_THIS_BLOCK();
    return section_make_type(section, partitions, count, datatype, result);
}

void oriel_private_hold(bool holds)
{
    (holds ? progress_lock : progress_unlock)();
}

void oriel_private_mark_keyval(int keyval, size_t width)
{
    LOCK_THIS_BLOCK();
    keyval_pass_by_reference(keyval, width);
}

bool oriel_private_holds_integer(enum handle_kind kind, int object, int keyval, bool from_now)
{
    void *owner = handle_lookup(handle_from_int(object), kind);
    const struct attribute_list *list = kind == HANDLE_COMM  ? &((struct comm *)owner)->attributes
                                        : kind == HANDLE_WIN ? &((struct window *)owner)->attributes
                                                             : &((struct datatype_object *)owner)->attributes;
    return attribute_holds_integer(list, keyval, from_now);
}

/* A request that is followed has a kind of its own, which passes each step on to the kind that it had. That
 * may be another follower's. */
struct followed {
    struct request_kind kind;
    const struct request_kind *inner;
    request_follower *follow;
    void *argument;
};

static int destroy(struct request *request);

/* Tells every follower, and gives the request's first kind. */
static const struct request_kind *tell(const struct request *request, enum request_event event)
{
    const struct request_kind *kind = request->kind;
    while (kind->destroy == destroy) {
        struct followed *followed = (struct followed *)kind;
        followed->follow(followed->argument, event);
        kind = followed->inner;
        if (event == REQUEST_IS_GONE)
            free(followed);
    }
    return kind;
}

static int start(struct request *request)
{
    return tell(request, REQUEST_STARTS)->start(request);
}

static int report(struct request *request, MPI_Status *status)
{
    return tell(request, REQUEST_ENDS)->report(request, status);
}

static int destroy(struct request *request)
{
    request->kind = tell(request, REQUEST_IS_GONE);
    return request->kind->destroy(request);
}

void oriel_private_follow(MPI_Request handle, request_follower *follow, void *argument)
{
    struct followed *followed = runtime_alloc(1, sizeof *followed);
    LOCK_THIS_BLOCK();
    struct request *request = handle_lookup(handle, HANDLE_REQUEST);
    *followed = (struct followed){
        {.destroy = destroy, .report = report, .start = request->kind->start ? start : NULL},
        request->kind,
        follow,
        argument};
    request->kind = &followed->kind;
}
