/* Starts and stops the floors below.
 *
 * Stopping is collective over the job, and so is starting again. Ranks open and close sessions at their own
 * times, so once there has been a session the library stays up until the process exits. */
#include "mpi/init/library.h"

#include <stdlib.h>
#include <unistd.h>

#include "mpi/core/comm.h"
#include "mpi/lab/lab.h"
#include "mpi/p2p/p2p.h"
#include "mpi/rma/rma.h"
#include "runtime/descriptors.h"
#include "runtime/peers.h"
#include "transport/transport.h"

static enum { STOPPED, STARTING, RUNNING } state;
static int users;
static pid_t stays_in; /* the process that stops it at exit; a forked child must not */

static void start(void)
{
    state = STARTING;
    int *guard = descriptors_guard();
    runtime_start();
    peers_start();
    p2p_start();
    rma_start();
    lab_start();
    transport_start();
    descriptors_settle(guard, false);
    state = RUNNING;
}

static void stop(void)
{
    p2p_close(NULL);
    /* A later call on a communicator that was never freed then gets an error. */
    for (int slot = 0; slot <= (int)handle_mask; slot++) {
        struct comm *comm = handle_lookup(handle_from_int(slot), HANDLE_COMM);
        if (comm)
            comm_drop_handle(comm);
    }
    lab_conclude();
    transport_finish();
    lab_finish();
    rma_finish();
    p2p_finish();
    peers_finish();
    runtime_finish();
    state = STOPPED;
}

/* A session that is still open may yet be closed by a later exit handler. */
static void stop_at_exit(void)
{
    if (stays_in != getpid())
        return;
    progress_lock();
    stays_in = 0;
    if (users == 0 && state == RUNNING)
        stop();
    progress_unlock();
}

void library_enter(enum library_user user, int thread_level)
{
    if (thread_level == MPI_THREAD_MULTIPLE && !progress_threaded) {
        if (state == RUNNING)
            rma_prepare_for_threads();
        progress_threaded = true;
    }
    users++;
    /* The thread that is starting lets others in while it waits. */
    while (state == STARTING) {
        const unsigned depth = progress_leave();
        usleep(1000);
        progress_return(depth);
    }
    if (state == STOPPED)
        start();
    if (user == USER_SESSION && !stays_in) {
        stays_in = getpid();
        /* Registered after the start, so that it runs before the exit handlers of PMIx and libfabric. */
        if (atexit(stop_at_exit) != 0)
            runtime_fatal("no exit handler can be registered");
    }
}

void library_leave(void)
{
    if (--users == 0 && !stays_in)
        stop();
}

bool library_is_stopped(void)
{
    return state == STOPPED;
}

const char *thread_level_name(int level)
{
    switch (level) {
    case MPI_THREAD_SINGLE:
        return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED:
        return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED:
        return "MPI_THREAD_SERIALIZED";
    case MPI_THREAD_MULTIPLE:
        return "MPI_THREAD_MULTIPLE";
    default:
        return NULL;
    }
}
