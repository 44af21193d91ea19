/* Follows each rank from start to exit, completes fences across hosts, and decides how the job ended. */
#include "tools/mpiexec/job.h"

#include "tools/mpiexec/console.h"
#include "tools/mpiexec/fleet.h"
#include "tools/mpiexec/output.h"
#include "tools/mpiexec/process.h"
#include "tools/mpiexec/trace.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct plan *plan;
static int timeout;

/* A script may run several MPI programs in turn, so a rank can join more than once. */
static struct rank {
    int joins;
    bool inside; /* between MPI_Init and MPI_Finalize */
    int wait_status;
} * ranks;
static int most_joins;
static int earliest_leaver = -1; /* of the ranks that have exited, the first with the fewest joins */

static bool failed, interrupted;
static int exit_status;
static char *verdict;

static struct evbuffer *fence_data;
static int fence_arrivals;

static char *about_rank(int rank, const char *separator, const char *text)
{
    return text_format("rank %d on %s%s%s", rank, plan->hosts.items[plan->ranks[rank].host], separator, text);
}

static char *describe_exit(int rank, const char *circumstance)
{
    return about_rank(rank, " ",
                      text_format("%s%s", process_describe(ranks[rank].wait_status), circumstance));
}

/* Ends the job. Only the first cause is kept, and it is printed last. It may be NULL. */
static void job_fail(int status, char *cause)
{
    /* Ctrl-C reaches the ranks too, and their deaths are not its cause. */
    static bool looked;
    if (!looked && !interrupted) {
        looked = true;
        process_take_signals();
    }
    if (failed)
        return;
    failed = true;
    exit_status = status;
    verdict = cause;
    fleet_stop();
}

static _Noreturn void job_exit(void)
{
    trace_close();
    const char *codes = output_exit_codes();
    console_write(-1, STDOUT_FILENO, codes, strlen(codes));
    if (verdict) {
        char *line = text_format("mpiexec: %s\n", verdict);
        console_write(-1, STDERR_FILENO, line, strlen(line));
    }
    console_flush(interrupted);
    _exit(exit_status);
}

static void job_lose_host(int host, bool reached, const char *cause)
{
    int rank = 0;
    while (plan->ranks[rank].host != host)
        rank++;
    job_fail(EXIT_FAILURE,
             about_rank(rank, reached ? ": lost the host: " : ": cannot reach the host: ", cause));
}

static void fail_by_exit(int rank, const char *circumstance)
{
    int status = WEXITSTATUS(ranks[rank].wait_status);
    job_fail(status ? status : EXIT_FAILURE, describe_exit(rank, circumstance));
}

static void check_for_absentee(void)
{
    if (!failed && earliest_leaver >= 0 && ranks[earliest_leaver].joins < most_joins)
        fail_by_exit(earliest_leaver, " before MPI_Init, while other ranks wait for it");
}

static void on_rank_exit(int rank, int wait_status)
{
    ranks[rank].wait_status = wait_status;
    output_note_exit(rank, wait_status);
    if (failed)
        return;
    if (WIFSIGNALED(wait_status)) {
        job_fail(EXIT_SIGNAL + WTERMSIG(wait_status), describe_exit(rank, ""));
    } else if (ranks[rank].inside) {
        fail_by_exit(rank, " without calling MPI_Finalize");
    } else {
        if (!exit_status && WEXITSTATUS(wait_status)) { /* nobody depends on it, so the others run on */
            exit_status = WEXITSTATUS(wait_status);
            verdict = describe_exit(rank, "");
        }
        if (earliest_leaver < 0 || ranks[rank].joins < ranks[earliest_leaver].joins)
            earliest_leaver = rank;
        check_for_absentee();
    }
}

static void on_fence(const struct message *message)
{
    evbuffer_add(fence_data, message->data, message->size);
    if (++fence_arrivals < plan->hosts.count)
        return;
    size_t size = evbuffer_get_length(fence_data);
    fleet_broadcast((struct message){
        .type = MESSAGE_FENCE, .data = (char *)evbuffer_pullup(fence_data, -1), .size = size});
    evbuffer_drain(fence_data, size);
    fence_arrivals = 0;
}

static void on_trace(const struct message *message)
{
    char *complaint = trace_write(message->data, message->size);
    if (complaint)
        job_fail(EXIT_FAILURE, complaint);
}

static bool receive_about_rank(int rank, const struct message *message)
{
    switch (message->type) {
    case MESSAGE_OUTPUT:
        if (message->value == TRACE_STREAM)
            on_trace(message);
        else if (message->value == STDOUT_FILENO || message->value == STDERR_FILENO)
            console_write(rank, message->value, message->data, message->size);
        else
            return false;
        return true;
    case MESSAGE_JOINED:
        if (ranks[rank].inside && plan->size > 1)
            job_fail(
                EXIT_FAILURE,
                about_rank(rank, " ", "ran a second MPI program, but its first had not called MPI_Finalize"));
        ranks[rank].inside = true;
        if (++ranks[rank].joins > most_joins)
            most_joins = ranks[rank].joins;
        check_for_absentee();
        return true;
    case MESSAGE_FINISHED:
        ranks[rank].inside = false;
        return true;
    case MESSAGE_EXITED:
        on_rank_exit(rank, message->value);
        return true;
    case MESSAGE_FAILED:
        job_fail(message->value,
                 about_rank(rank, ": ", text_format("%.*s", (int)message->size, message->data)));
        return true;
    default:
        return false;
    }
}

static bool job_receive(int host, const struct message *message)
{
    int rank = message->rank;
    if (message->type == MESSAGE_FENCE)
        on_fence(message);
    else if (message->type == MESSAGE_INPUT)
        console_read_for(host);
    else
        return rank >= 0 && rank < plan->size && plan->ranks[rank].host == host &&
               receive_about_rank(rank, message);
    return true;
}

static void suspend(void)
{
    fleet_broadcast((struct message){.type = MESSAGE_SIGNAL, .value = SIGSTOP});
    fleet_flush();
    raise(SIGSTOP);
    fleet_broadcast((struct message){.type = MESSAGE_SIGNAL, .value = SIGCONT});
}

static void on_signal(int signal)
{
    if (signal == SIGCHLD) {
        fleet_reap();
    } else if (signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGALRM) {
        fleet_broadcast((struct message){.type = MESSAGE_SIGNAL, .value = signal});
    } else if (signal == SIGTSTP) {
        suspend();
    } else if (signal != SIGPIPE) {
        interrupted = true;
        job_fail(EXIT_SIGNAL + signal,
                 text_format("ended the job on signal %d (%s)", signal, strsignal(signal)));
    }
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    job_fail(EXIT_TIMEOUT, text_format("ended the job at its time limit of %d s", timeout));
}

void job_run(const struct plan *job_plan, const struct launch *launch)
{
    static const struct fleet_handlers handlers = {job_receive, job_lose_host, job_exit};
    plan = job_plan;
    timeout = launch->timeout;
    process_prepare();
    output_start(plan, &launch->output);
    if (launch->trace)
        trace_open(launch->trace);
    fleet_fork_local(plan, launch, &handlers);
    ranks = allocate((size_t)plan->size, sizeof *ranks);
    fence_data = evbuffer_new();
    struct event_base *base = process_loop(on_signal, true);
    console_start(base, job_fail);
    if (timeout)
        event_base_once(base, -1, EV_TIMEOUT, on_timeout, NULL, &(struct timeval){.tv_sec = timeout});
    fleet_start(base);
    event_base_dispatch(base);
    die(EXIT_FAILURE, "the event loop failed");
}
