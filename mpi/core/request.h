/* What the wait and test calls know of an operation. Its floor embeds a request in its own record:
 *
 *     request_init(&mine->request, &my_kind, ON_COMM(comm));
 *     *handle = request_publish(&mine->request);
 *     ...
 *     request_complete(&mine->request);    later, perhaps in a message handler
 *
 * Everything here needs the progress lock. */
#pragma once

#include "mpi/core/error.h"
#include "mpi/core/status.h"

struct request;

/* Each member may be left out, but for a published request's destroy. */
struct request_kind {
    /* Frees the record. Runs on the program's thread unless the request was freed while pending: then it runs
     * inside request_complete. Returns an error code, which only a generalised request or a file's has. */
    int (*destroy)(struct request *request);
    /* Makes the request persistent. MPI_Start has already marked it pending and cleared its error. */
    int (*start)(struct request *request);
    /* Without it, MPI_Cancel is an error. It runs for a complete request too, not for an inactive one. */
    int (*cancel)(struct request *request);
    /* Fills the status, which is never ignored, of a complete request, and returns the outcome by error_set.
     * Runs on the program's thread, perhaps more than once. Without it, the status is empty and the outcome
     * is the request's error. */
    int (*report)(struct request *request, MPI_Status *status);
    /* The program frees a pending request; this disposes of the handle. Without it that is an error, as it is
     * for collectives. A window's request is never freed, even when it is complete. */
    void (*abandon)(struct request *request, MPI_Request handle);
    /* For a report on a long wait: visits requests of which one must complete before this, or else NULL. */
    void (*parts)(const struct request *request, void (*visit)(const struct request *part));
};

enum request_state { REQUEST_PENDING, REQUEST_COMPLETE, REQUEST_INACTIVE };
/* All but the first are those of a struct p2p_transfer. */
enum request_role { REQUEST_OTHER, REQUEST_SENDS, REQUEST_RECEIVES, REQUEST_PROBES };

struct request {
    const struct request_kind *kind;
    const void *owner; /* the handle of the communicator, window or session whose handler takes its errors */
    int error;         /* set before request_complete, if it failed */
    uint8_t owner_kind;
    uint8_t state, role;
    bool abandoned; /* the program has freed its handle */
};

/* The request starts out pending, or inactive if its kind is persistent. */
static inline void request_init(struct request *request, const struct request_kind *kind,
                                enum handle_kind owner_kind, const void *owner)
{
    *request = (struct request){.kind = kind,
                                .owner = owner,
                                .owner_kind = (uint8_t)owner_kind,
                                .state = kind->start ? REQUEST_INACTIVE : REQUEST_PENDING};
}

/* The destroy of a record that starts with its request, and holds nothing. */
static inline int request_free_record(struct request *request)
{
    free(request);
    return MPI_SUCCESS;
}

/* Hands the request to the program. The wait or free that ends it destroys the handle and the record. */
static inline MPI_Request request_publish(struct request *request)
{
    return handle_create(HANDLE_REQUEST, request);
}

/* The record may be gone on return. Outside a handler, a task or a poller, and if another thread may be
 * waiting for it, follow this with progress_wake. */
static inline void request_complete(struct request *request)
{
    request->state = REQUEST_COMPLETE;
    if (UNLIKELY(request->abandoned))
        request->kind->destroy(request);
}

static inline bool request_is_pending(const struct request *request)
{
    return request->state == REQUEST_PENDING;
}

static inline void request_wait(const struct request *request)
{
    PROGRESS_AWAIT(request, !request_is_pending(request));
}

/* Nobody will wait for it: it is destroyed now if it is not pending, or else when it completes. */
static inline int request_abandon(struct request *request)
{
    request->abandoned = request_is_pending(request);
    return request->abandoned ? MPI_SUCCESS : request->kind->destroy(request);
}

/* The usual `abandon`. */
void request_drop_handle(struct request *request, MPI_Request handle);
/* The body of MPI_Wait. */
int request_wait_and_end(MPI_Request *request, MPI_Status *status);
/* Sends an error to the handler of the request's owner, and gives it back. */
int request_blame(const struct request *request, int error) __attribute__((cold));

/* One handle for every RMA operation that is complete when its call returns: store it, with no lock. It may
 * be waited for any number of times, and not freed. */
extern MPI_Request request_completed HIDDEN;
void request_define_completed(void);
