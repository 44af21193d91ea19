/* Generalised requests: the program does the work, and says when it is complete. */
#include "mpi/core/request.h"

struct grequest {
    struct request request;
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *release;
    MPI_Grequest_cancel_function *cancel;
    void *state;
};

static int outcome(const char *which, int code)
{
    return code ? error_set(code, "the request's %s function returned %d", which, code) : MPI_SUCCESS;
}

static int destroy(struct request *request)
{
    const struct grequest last = *(struct grequest *)request;
    free(request);
    return outcome("free", WITHOUT_LOCK(last.release ? last.release(last.state) : MPI_SUCCESS));
}

static int cancel(struct request *request)
{
    const struct grequest now = *(struct grequest *)request;
    const int complete = !request_is_pending(request);
    return outcome("cancel", WITHOUT_LOCK(now.cancel ? now.cancel(now.state, complete) : MPI_SUCCESS));
}

static int report(struct request *request, MPI_Status *status)
{
    const struct grequest *it = (struct grequest *)request;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    return outcome("query", WITHOUT_LOCK(it->query ? it->query(it->state, status) : MPI_SUCCESS));
}

/* MPI_Grequest_complete is still to come, with a copy of the handle. */
static void keep_handle(struct request *request UNUSED, MPI_Request handle UNUSED)
{
}

static const struct request_kind grequest_kind = {
    .destroy = destroy, .cancel = cancel, .report = report, .abandon = keep_handle};

API_BODY(Grequest_start, ON_SELF,
         (MPI_Grequest_query_function * query_fn, MPI_Grequest_free_function *free_fn,
          MPI_Grequest_cancel_function *cancel_fn, void *state, MPI_Request *request),
         (query_fn, free_fn, cancel_fn, state, request))
{
    REQUIRE(request);
    struct grequest *grequest = runtime_alloc(1, sizeof *grequest);
    *grequest = (struct grequest){.query = query_fn, .release = free_fn, .cancel = cancel_fn, .state = state};
    request_init(&grequest->request, &grequest_kind, ON_SELF);
    *request = request_publish(&grequest->request);
    return MPI_SUCCESS;
}

API_BODY(Grequest_complete, ON_SELF, (MPI_Request handle), (handle))
{
    struct request *request = REQUIRE_HANDLE(handle, HANDLE_REQUEST);
    if (request->kind != &grequest_kind || !request_is_pending(request))
        return error_set(MPI_ERR_REQUEST, "this is not a generalised request that has yet to complete");
    if (request->abandoned) {
        handle_destroy(handle);
        return destroy(request);
    }
    request_complete(request);
    progress_wake();
    return MPI_SUCCESS;
}
