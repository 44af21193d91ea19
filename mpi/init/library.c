/* Starts and stops the floors below.
 *
 * Stopping is collective over the job, and so is starting again. Ranks open and close sessions at their own
 * times, so once there has been a session the library stays up until the process exits. */
#include "mpi/init/library.h"

#include "mpi/comm/jobs.h"
#include "mpi/lab/lab.h"
#include "mpi/p2p/p2p.h"
#include "mpi/rma/rma.h"

static _Atomic enum { STOPPED, STARTING, RUNNING } state;
static int users;
static pid_t stays_in; /* the process that stops it at exit; a forked child must not */

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizers' own names
__attribute__((weak)) void __lsan_ignore_object(const void *memory);
__attribute__((weak)) int __sanitizer_install_malloc_and_free_hooks(void (*)(const void *, size_t),
                                                                    void (*)(const void *));
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* PMIx and libfabric lose a few blocks that no call of ours can free, some on PMIx's own thread. That one is
 * known by its mask, which it has from runtime_begin_threads. */
static void disown(const void *memory, size_t size UNUSED)
{
    static THREAD_LOCAL bool on_our_thread;
    sigset_t blocked;
    if (state == STARTING && !progress_depth && !pthread_sigmask(SIG_BLOCK, NULL, &blocked))
        on_our_thread |= sigismember(&blocked, SIGSEGV) == 1;
    if (progress_depth || on_our_thread)
        __lsan_ignore_object(memory);
}

static void ignore_free(const void *memory UNUSED)
{
}

/* In a program that has LeakSanitizer, only its own leaks are reported. The test build reports ours too. */
static void inform_leak_checker(void)
{
    static bool informed;
    if (!informed && !TEST_BUILD && __lsan_ignore_object)
        informed = __sanitizer_install_malloc_and_free_hooks(disown, ignore_free);
}

static bool is_locked(void)
{
    return progress_depth;
}

static void lend_heap(bool open)
{
    if (oriel_private_lend_heap)
        oriel_private_lend_heap(open, (struct heap_loan){node_memory_reserve, node_memory_alloc,
                                                         node_memory_free, is_locked, node_memory_find,
                                                         arena_copy, &node_memory_twin});
}

static void start(void)
{
    lend_heap(false);
    inform_leak_checker();
    state = STARTING;
    int *guard = descriptors_guard();
    runtime_start();
    runtime_catch_crashes();
    peers_start();
    p2p_start();
    rma_start();
    lab_start();
    transport_start();
    descriptors_settle(guard, false);
    spawn_meet_parents();
    lend_heap(true);
    state = RUNNING;
}

static void stop(void)
{
    lend_heap(false);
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
    link_finish();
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
    LOCK_THIS_BLOCK();
    stays_in = 0;
    if (users == 0 && state == RUNNING)
        stop();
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
    while (state == STARTING)
        WITHOUT_LOCK(usleep(1000));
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
    return level == MPI_THREAD_SINGLE       ? "MPI_THREAD_SINGLE"
           : level == MPI_THREAD_FUNNELED   ? "MPI_THREAD_FUNNELED"
           : level == MPI_THREAD_SERIALIZED ? "MPI_THREAD_SERIALIZED"
           : level == MPI_THREAD_MULTIPLE   ? "MPI_THREAD_MULTIPLE"
                                            : NULL;
}
