/* What the wait and test calls know of an operation. Its floor embeds a request in its own record:
 *
 *     request_init(&mine->request, &my_kind, ON_COMM(comm), PROGRESS_ANYONE);
 *     *handle = request_publish(&mine->request);
 *     ...
 *     request_complete(&mine->request);    later, perhaps in a message handler
 *
 * Everything here needs the progress lock. */
#ifndef ORIEL_REQUEST_H
#define ORIEL_REQUEST_H

#include "mpi/core/api.h"

struct request;

/* Each member may be left out, but for a published request's destroy. */
struct request_kind {
    /* Frees the record. Runs on the program's thread unless the request was freed while pending: then it runs
     * inside request_complete. Returns an error code, which only a generalised request has. */
    int (*destroy)(struct request *request);
    /* Makes the request persistent. MPI_Start has already marked it pending and cleared its error. */
    int (*start)(struct request *request);
    /* Without it, MPI_Cancel is an error. It is called for a complete request too, not for an inactive one.
     */
    int (*cancel)(struct request *request);
    /* Fills the status, which is never ignored, of a complete request, and returns the outcome by error_set.
     * Runs on the program's thread, perhaps more than once. Without it, the status is empty and the outcome
     * is the request's error. */
    int (*report)(struct request *request, MPI_Status *status);
    /* MPI_Request_free is allowed while it is active. It is not for collectives and RMA. */
    bool free_when_active;
};

enum request_state { REQUEST_PENDING, REQUEST_COMPLETE, REQUEST_INACTIVE };

struct request {
    const struct request_kind *kind;
    const void *owner; /* the handle of the communicator, window or session whose handler takes its errors */
    int peer;          /* the world rank that a wait names to the transport, or PROGRESS_ANYONE */
    int error;         /* set before request_complete, if it failed */
    uint8_t owner_kind;
    uint8_t state;
    bool abandoned; /* the program has freed its handle */
};

/* The request starts out pending, or inactive if its kind is persistent. */
static inline void request_init(struct request *request, const struct request_kind *kind,
                                enum handle_kind owner_kind, const void *owner, int peer)
{
    *request = (struct request){.kind = kind,
                                .owner = owner,
                                .peer = peer,
                                .owner_kind = (uint8_t)owner_kind,
                                .state = kind->start ? REQUEST_INACTIVE : REQUEST_PENDING};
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
    PROGRESS_UNTIL(!request_is_pending(request), request->peer);
}

/* One handle for every RMA operation that is complete when its call returns: store it, with no lock. It may
 * be waited for any number of times, and not freed. */
extern MPI_Request request_completed __attribute__((visibility("hidden")));

#endif
