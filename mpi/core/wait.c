/* The wait, test and get-status calls: one body each for one, any, all and some of the requests. */
#include "mpi/core/error.h"
#include "mpi/core/request.h"
#include "mpi/core/status.h"

/* The program's requests. `ended` is the same array, or NULL if the call only looks. */
struct request_list {
    int count;
    const MPI_Request *handles;
    MPI_Request *ended;
};

enum patience { TEST, WAIT };

static void set_empty(MPI_Status *status)
{
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

/* NULL for a null or inactive request. */
static inline struct request *active(MPI_Request handle)
{
    struct request *request = handle_lookup(handle, HANDLE_REQUEST);
    return request && request->state != REQUEST_INACTIVE ? request : NULL;
}

static inline int check_handle(MPI_Request handle)
{
    if (LIKELY(handle_lookup(handle, HANDLE_REQUEST)) || handle == MPI_REQUEST_NULL)
        return MPI_SUCCESS;
    return error_bad_handle(HANDLE_REQUEST, handle);
}

static int check_list(struct request_list list)
{
    if (list.count < 0)
        return error_set(MPI_ERR_COUNT, "count %d is negative", list.count);
    if (list.count > 0 && !list.handles)
        return error_set(MPI_ERR_ARG, "the array of requests is a null pointer");
    for (int i = 0; i < list.count; i++)
        TRY(check_handle(list.handles[i]));
    return MPI_SUCCESS;
}

static inline int report(struct request *request, MPI_Status *status)
{
    if (request->kind->report) {
        MPI_Status ignored;
        return request->kind->report(request, status == MPI_STATUS_IGNORE ? &ignored : status);
    }
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    return request->error ? error_set(request->error, "the request's operation failed") : MPI_SUCCESS;
}

/* Gives the outcome of a complete request, and ends it unless `ended` is NULL. */
static inline int conclude(struct request *request, MPI_Request *ended, MPI_Status *status)
{
    const int error = report(request, status);
    if (UNLIKELY(error))
        request_blame(request, error);
    if (!ended)
        return error;
    if (request->kind->start) {
        request->state = REQUEST_INACTIVE;
        return error;
    }
    MPI_Request handle = *ended;
    *ended = MPI_REQUEST_NULL;
    if (handle == request_completed) {
        progress_tick(); /* a program may poll a window with requests */
        return error;
    }
    handle_destroy(handle);
    const int late_error = request->kind->destroy(request);
    return error ? error : late_error;
}

static inline MPI_Request *ended_at(struct request_list list, int index)
{
    return list.ended ? &list.ended[index] : NULL;
}

static inline MPI_Status *status_at(MPI_Status *statuses, int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

/* The MPI_ERROR fields are written only if one of the operations failed, and then all of them are. */
static inline void note_outcome(MPI_Status *statuses, int index, int error, int *outcome)
{
    if (LIKELY(!error && !*outcome))
        return;
    if (statuses != MPI_STATUSES_IGNORE) {
        for (int i = 0; !*outcome && i < index; i++)
            statuses[i].MPI_ERROR = MPI_SUCCESS;
        statuses[index].MPI_ERROR = error;
    }
    *outcome = MPI_ERR_IN_STATUS;
}

static inline int complete_one(enum patience patience, MPI_Request handle, MPI_Request *ended, int *flag,
                               MPI_Status *status)
{
    REQUIRE(flag);
    struct request *request = active(handle);
    if (!request) {
        TRY(check_handle(handle));
        *flag = true;
        set_empty(status);
        return MPI_SUCCESS;
    }
    if (patience == WAIT)
        request_wait(request);
    else if (request_is_pending(request))
        progress_test();
    *flag = !request_is_pending(request);
    return *flag ? conclude(request, ended, status) : MPI_SUCCESS;
}

static inline int end_one(enum patience patience, MPI_Request *request, int *flag, MPI_Status *status)
{
    REQUIRE(request);
    return complete_one(patience, *request, request, flag, status);
}

int request_wait_and_end(MPI_Request *request, MPI_Status *status)
{
    int flag;
    return end_one(WAIT, request, &flag, status);
}

enum { NONE_ACTIVE = -1, NONE_COMPLETE = -2 };

static int first_complete(struct request_list list)
{
    int found = NONE_ACTIVE;
    for (int i = 0; i < list.count; i++) {
        const struct request *request = active(list.handles[i]);
        if (request && !request_is_pending(request))
            return i;
        if (request)
            found = NONE_COMPLETE;
    }
    return found;
}

static int await_first(enum patience patience, struct request_list list)
{
    int found;
    if (patience == WAIT) {
        PROGRESS_UNTIL((found = first_complete(list)) != NONE_COMPLETE);
    } else if ((found = first_complete(list)) == NONE_COMPLETE) {
        progress_test();
        found = first_complete(list);
    }
    return found;
}

static int complete_any(enum patience patience, struct request_list list, int *index, int *flag,
                        MPI_Status *status)
{
    TRY(check_list(list));
    REQUIRE(index);
    REQUIRE(flag);
    const int found = await_first(patience, list);
    *flag = found != NONE_COMPLETE;
    *index = found < 0 ? MPI_UNDEFINED : found;
    if (found == NONE_ACTIVE)
        set_empty(status);
    return found < 0 ? MPI_SUCCESS : conclude(active(list.handles[found]), ended_at(list, found), status);
}

static int complete_some(enum patience patience, struct request_list list, int *outcount, int *indices,
                         MPI_Status *statuses)
{
    TRY(check_list(list));
    REQUIRE(outcount);
    if (list.count > 0)
        REQUIRE(indices);
    progress_poll(); /* requests that are always complete must not starve the others */
    const int first = await_first(patience, list);
    int done = 0, outcome = MPI_SUCCESS;
    for (int i = first; i >= 0 && i < list.count; i++) {
        struct request *request = active(list.handles[i]);
        if (!request || request_is_pending(request))
            continue;
        note_outcome(statuses, done, conclude(request, ended_at(list, i), status_at(statuses, done)),
                     &outcome);
        indices[done++] = i;
    }
    *outcount = first == NONE_ACTIVE ? MPI_UNDEFINED : done;
    return outcome;
}

static const struct request *first_pending(struct request_list list)
{
    for (int i = 0; i < list.count; i++) {
        const struct request *request = active(list.handles[i]);
        if (request && request_is_pending(request))
            return request;
    }
    return NULL;
}

static int complete_all(enum patience patience, struct request_list list, int *flag, MPI_Status *statuses)
{
    TRY(check_list(list));
    REQUIRE(flag);
    const bool pending = patience == TEST && first_pending(list);
    if (pending)
        progress_test();
    *flag = !pending || !first_pending(list);
    int outcome = MPI_SUCCESS;
    for (int i = 0; *flag && i < list.count; i++) {
        struct request *request = active(list.handles[i]);
        int error = MPI_SUCCESS;
        if (request) {
            request_wait(request);
            error = conclude(request, ended_at(list, i), status_at(statuses, i));
        } else {
            set_empty(status_at(statuses, i));
        }
        note_outcome(statuses, i, error, &outcome);
    }
    return outcome;
}

/* Requests of RMA on mapped memory end with no lock. False, with nothing done, if there is any other kind. */
static inline bool end_mapped(int count, MPI_Request *requests, int *flag, MPI_Status *statuses)
{
    if (count <= 0 || !requests || !flag || !request_completed)
        return false;
    for (int i = 0; i < count; i++)
        if (LIKELY(requests[i] != request_completed))
            return false;
    for (int i = 0; i < count; i++) {
        requests[i] = MPI_REQUEST_NULL;
        status_fill(status_at(statuses, i), MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    }
    *flag = true;
    progress_tick();
    return true;
}

#define ENDING ((struct request_list){count, requests, requests})
#define LOOKING ((struct request_list){count, requests, NULL})
#define NO_FLAG (&(int){0})

API_SHORT(Wait, ON_SELF, (MPI_Request * request, MPI_Status *status), (request, status),
          SUCCEED_IF(end_mapped(1, request, NO_FLAG, status)), request_wait_and_end(request, status))
API_SHORT(Test, ON_SELF, (MPI_Request * request, int *flag, MPI_Status *status), (request, flag, status),
          SUCCEED_IF(end_mapped(1, request, flag, status)), end_one(TEST, request, flag, status))
API(Request_get_status, ON_SELF, (MPI_Request request, int *flag, MPI_Status *status),
    complete_one(TEST, request, NULL, flag, status))

API(Waitany, ON_SELF, (int count, MPI_Request requests[], int *index, MPI_Status *status),
    complete_any(WAIT, ENDING, index, NO_FLAG, status))
API(Testany, ON_SELF, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
    complete_any(TEST, ENDING, index, flag, status))
API(Request_get_status_any, ON_SELF,
    (int count, const MPI_Request requests[], int *index, int *flag, MPI_Status *status),
    complete_any(TEST, LOOKING, index, flag, status))

API(Waitsome, ON_SELF,
    (int count, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses),
    complete_some(WAIT, ENDING, outcount, indices, statuses))
API(Testsome, ON_SELF,
    (int count, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses),
    complete_some(TEST, ENDING, outcount, indices, statuses))
API(Request_get_status_some, ON_SELF,
    (int count, const MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses),
    complete_some(TEST, LOOKING, outcount, indices, statuses))

API_SHORT(Waitall, ON_SELF, (int count, MPI_Request requests[], MPI_Status *statuses),
          (count, requests, statuses), SUCCEED_IF(end_mapped(count, requests, NO_FLAG, statuses)),
          complete_all(WAIT, ENDING, NO_FLAG, statuses))
API_SHORT(Testall, ON_SELF, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses),
          (count, requests, flag, statuses), SUCCEED_IF(end_mapped(count, requests, flag, statuses)),
          complete_all(TEST, ENDING, flag, statuses))
API(Request_get_status_all, ON_SELF,
    (int count, const MPI_Request requests[], int *flag, MPI_Status *statuses),
    complete_all(TEST, LOOKING, flag, statuses))
