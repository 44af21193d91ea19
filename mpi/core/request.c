/* Starting, cancelling and freeing requests. */
#include "mpi/core/request.h"

#include "mpi/core/hooks.h"

MPI_Request request_completed;

void request_define_completed(void)
{
    static const struct request_kind kind;
    static struct request completed = {.kind = &kind, .owner_kind = HANDLE_WIN, .state = REQUEST_COMPLETE};
    if (!request_completed)
        request_completed = request_publish(&completed);
}

int request_blame(const struct request *request, int error)
{
    if (request->owner)
        error_redirect(handle_lookup(request->owner, request->owner_kind));
    return error;
}

void request_drop_handle(struct request *request UNUSED, MPI_Request handle)
{
    handle_destroy(handle);
}

static int check_startable(MPI_Request handle, struct request **request)
{
    TRY(HANDLE_CHECK(handle, HANDLE_REQUEST, request));
    if (LIKELY((*request)->state == REQUEST_INACTIVE))
        return MPI_SUCCESS;
    const char *fault = (*request)->kind->start ? "still active" : "not persistent";
    return request_blame(*request, error_set(MPI_ERR_REQUEST, "the request is %s", fault));
}

static int start(MPI_Request handle)
{
    struct request *request;
    TRY(check_startable(handle, &request));
    request->state = REQUEST_PENDING;
    request->error = MPI_SUCCESS;
    const int error = request->kind->start(request);
    if (LIKELY(!error))
        return MPI_SUCCESS;
    request->state = REQUEST_INACTIVE;
    return request_blame(request, error);
}

static int start_all(int count, const MPI_Request *requests)
{
    TRY(count_check("count", count));
    if (count > 0)
        REQUIRE(requests);
    struct request *request;
    for (int i = 1; i < count; i++) /* so that a bad one starts none */
        TRY(check_startable(requests[i], &request));
    for (int i = 0; i < count; i++)
        TRY(start(requests[i]));
    return MPI_SUCCESS;
}

API_BODY(Cancel, ON_SELF, (MPI_Request * handle), (handle))
{
    REQUIRE(handle);
    struct request *request = REQUIRE_HANDLE(*handle, HANDLE_REQUEST);
    if (!request->kind->cancel)
        return request_blame(request, error_set(MPI_ERR_REQUEST, "this kind of request cannot be cancelled"));
    return request->state == REQUEST_INACTIVE ? MPI_SUCCESS : request->kind->cancel(request);
}

API_BODY(Request_free, ON_SELF, (MPI_Request * handle), (handle))
{
    REQUIRE(handle);
    struct request *request = REQUIRE_HANDLE(*handle, HANDLE_REQUEST);
    if (request->owner_kind == HANDLE_WIN || (request_is_pending(request) && !request->kind->abandon))
        return request_blame(request, error_set(MPI_ERR_REQUEST,
                                                "the request of a one-sided, collective or "
                                                "partitioned operation must be completed, not freed"));
    HOOK(request_freed, request);
    if (request_is_pending(request))
        request->kind->abandon(request, *handle);
    else
        handle_destroy(*handle);
    *handle = MPI_REQUEST_NULL;
    return request_abandon(request);
}

API(Start, ON_SELF, (MPI_Request * request), start_all(1, request))
API(Startall, ON_SELF, (int count, MPI_Request requests[]), start_all(count, requests))
