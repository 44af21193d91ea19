/* The wait, test and get-status calls: one body each for one, any, all and some of the requests. */
#include "mpi/core/hooks.h"
#include "mpi/core/request.h"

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
    TRY(count_check("count", list.count));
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
    if (patience == WAIT) {
        request_wait(request);
    } else if (request_is_pending(request)) {
        STEERED_LOOK(request, NULL);
        progress_test();
    }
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

enum { NONE_ACTIVE = -1, NONE_FOUND = -2 };

/* The first request in that state, from `start` on and round the list. */
static inline int search(struct request_list list, enum request_state state, int start)
{
    int found = NONE_ACTIVE;
    for (int i = start, left = list.count; left > 0; left--, i = i + 1 < list.count ? i + 1 : 0) {
        const struct request *request = active(list.handles[i]);
        if (request && request->state == state)
            return i;
        if (request)
            found = NONE_FOUND;
    }
    return found;
}

/* Where this thread last found a request in a long list. A program calls again and again with the same list,
 * and to read all of it each time would take time in the square of its length. So such a call searches from
 * here, and checks all handles only if it finds nothing. */
static THREAD_LOCAL struct {
    const MPI_Request *handles;
    int count, index;
} bookmark;

static inline int resume_search(struct request_list list, enum request_state state)
{
    if (list.count <= REQUESTS_FEW || list.handles != bookmark.handles || list.count != bookmark.count)
        return NONE_FOUND;
    return search(list, state, bookmark.index);
}

static inline void set_bookmark(struct request_list list, int index)
{
    if (list.count <= REQUESTS_FEW || index < 0)
        return;
    bookmark.handles = list.handles;
    bookmark.count = list.count;
    bookmark.index = index;
}

/* One poll takes only so many messages. While they come in a burst, polling goes on in proportion to the
 * list's length, so that each reading of the list is paid for by many completions. */
static void catch_up(int count)
{
    uint64_t idle_since = 0;
    for (int busy = 0; busy < count;) {
        if (progress_test()) {
            busy++;
            idle_since = 0;
        } else if (busy < 2 ||
                   (idle_since && runtime_now() - idle_since > (uint64_t)count * REQUESTS_LINGER_NS)) {
            return;
        } else if (!idle_since) {
            idle_since = runtime_now();
        }
    }
}

struct any_request {
    struct request request;
    struct request_list list;
};

static void visit_list(const struct request *request, void (*visit)(const struct request *part))
{
    const struct request_list list = ((const struct any_request *)request)->list;
    for (int i = 0; i < list.count; i++)
        if (active(list.handles[i]))
            visit(active(list.handles[i]));
}

static const struct request_kind any = {.parts = visit_list};
#define ANY_OF(list) (&(struct any_request){{.kind = &any}, list}.request)

static ALWAYS_INLINED int await_first(enum patience patience, struct request_list list)
{
    struct progress_waiter waiter = {0};
    int found = search(list, REQUEST_COMPLETE, 0);
    for (bool again = true; again && found == NONE_FOUND; again = patience == WAIT) {
        if (patience == WAIT)
            progress_wait_for(&waiter, ANY_OF(list));
        else
            STEERED_LOOK(ANY_OF(list), NULL);
        if (list.count > REQUESTS_FEW)
            catch_up(list.count);
        else if (patience == TEST)
            progress_test();
        found = search(list, REQUEST_COMPLETE, 0);
    }
    return found;
}

static ALWAYS_INLINED int complete_any(enum patience patience, struct request_list list, int *index,
                                       int *flag, MPI_Status *status)
{
    int found = resume_search(list, REQUEST_COMPLETE);
    if (found < 0)
        TRY(check_list(list));
    REQUIRE(index);
    REQUIRE(flag);
    if (found < 0)
        found = await_first(patience, list);
    set_bookmark(list, found);
    *flag = found != NONE_FOUND;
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
    /* Requests that are always complete must not starve the others. */
    if (progress_poll() && list.count > REQUESTS_FEW)
        catch_up(list.count);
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

static int wait_all(struct request_list list, MPI_Status *statuses)
{
    TRY(check_list(list));
    int outcome = MPI_SUCCESS;
    for (int i = 0; i < list.count; i++) {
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

static int test_all(struct request_list list, int *flag, MPI_Status *statuses)
{
    int pending = resume_search(list, REQUEST_PENDING);
    if (pending < 0) {
        TRY(check_list(list));
        pending = search(list, REQUEST_PENDING, 0);
    }
    REQUIRE(flag);
    if (pending >= 0) {
        STEERED_LOOK(ANY_OF(list), NULL);
        progress_test();
        pending = search(list, REQUEST_PENDING, pending);
    }
    set_bookmark(list, pending);
    *flag = pending < 0;
    return *flag ? wait_all(list, statuses) : MPI_SUCCESS;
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
          wait_all(ENDING, statuses))
API_SHORT(Testall, ON_SELF, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses),
          (count, requests, flag, statuses), SUCCEED_IF(end_mapped(count, requests, flag, statuses)),
          test_all(ENDING, flag, statuses))
API(Request_get_status_all, ON_SELF,
    (int count, const MPI_Request requests[], int *flag, MPI_Status *statuses),
    test_all(LOOKING, flag, statuses))
