/* The tracer. Each event leaves as it happens, so a rank that hangs or dies loses none: through a pipe to
 * mpiexec, or under another launcher to a process of the rank's own, which adds it to the file. */
#include "mpi/lab/trace.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

#include "mpi/lab/tool.h"
#include "mpi/p2p/transfer.h"

static int output;
static bool has_writer;
static uint64_t to_time_of_day; /* which is all that hosts share */

/* One write of at most PIPE_BUF bytes, so that the lines of a host's ranks do not mix. With a window, the
 * peer is one of its ranks or ALL_RANKS. */
static void record(enum trace_kind kind, const struct window *win, int peer, const uint64_t *values)
{
    char line[PIPE_BUF], *end = line;
    end += sprintf(end, "%d %d %" PRIu64 " %u %d", kind, runtime_job.rank, runtime_now() + to_time_of_day,
                   win ? win->lab->number : 0, win && peer != ALL_RANKS ? world_rank_of(win, peer) : peer);
    for (size_t i = 0; i < TRACE_VALUES; i++)
        end += sprintf(end, " %" PRIu64, values[i]);
    end += sprintf(end, " %s ", api_call.name);
    for (const char *next = win ? win->name : ""; *next; next++)
        end += sprintf(end, "%02hhx", *next);
    *end++ = '\n';
    if (TEMP_FAILURE_RETRY(write(output, line, (size_t)(end - line))) < 0)
        runtime_fatal("cannot write the trace: %s", strerror(errno));
}

#define RECORD(kind, win, peer, ...) record(kind, win, peer, (uint64_t[TRACE_VALUES]){__VA_ARGS__})

static void operation(const struct rma_op *op, uint64_t ticket)
{
    RECORD(TRACE_OPERATION, op->win, op->to->link.rank, ticket, op->result.type != NULL,
           op->address - op->to->link.card.memory.span.start, op->bytes,
           (uint64_t)(op->notifies ? op->counter : -1));
}

static void after_request(struct window *win, int rank, uint64_t ticket)
{
    RECORD(TRACE_REQUEST, win, rank, ticket);
}

static void before_sync(struct rma_sync *sync)
{
    RECORD(TRACE_SYNC, sync->win, sync->rank, false);
}

static void after_sync(const struct rma_sync *sync)
{
    RECORD(TRACE_SYNC, sync->win, sync->rank, true, sync->kind, (uint64_t)sync->assertions, sync->lock);
}

static void counter_read(struct window *win, int index, uint64_t total)
{
    RECORD(TRACE_COUNTER, win, ALL_RANKS, (uint64_t)index, total);
}

/* The note pairs a message's two ends. No call ends a buffered send, or the send of an exchange. */
static void transfer(struct p2p_transfer *it, bool ends)
{
    static uint64_t messages;
    const bool sends = it->request.role == REQUEST_SENDS, matched = ends && !sends && !it->cancelled;
    if (!it->request.role || it->envelope.context % CHANNELS != CHANNEL_P2P)
        return;
    if (sends && !it->note)
        it->note = 2 * ++messages; /* an odd one would ask the checker for an answer */
    RECORD(ends ? TRACE_END : TRACE_BEGIN, NULL, matched ? it->source : it->peer, (uintptr_t)it,
           it->envelope.context / CHANNELS, (matched ? it->matched : it->envelope).tag,
           matched ? it->size : it->capacity, matched || (sends && !ends) ? it->note : 0);
    if (sends && it->request.abandoned)
        RECORD(TRACE_END, NULL, it->peer, (uintptr_t)it);
}

static void collective(uint64_t context, uint32_t tag, bool ends, bool seen UNUSED)
{
    RECORD(TRACE_COLLECTIVE, NULL, ALL_RANKS, ends, context / CHANNELS, tag);
}

/* The writer answers once the file has it all, with an errno. */
static void conclude(void)
{
    int error = 0;
    RECORD(TRACE_CONCLUSION, NULL, ALL_RANKS, 0);
    if (has_writer && (TEMP_FAILURE_RETRY(read(output, &error, sizeof error)) <= 0 || error))
        runtime_fatal("cannot write the trace '%s': %s", setting_text(SETTING_TRACE), strerror(error));
}

/* It lies beside the library. It empties the file, which is safe because no rank records anything before all
 * have met, and then leaves a child to do the work, which the program's own waits therefore never see. */
static void start_writer(const char *file)
{
    Dl_info library;
    char path[PATH_MAX + NAME_MAX];
    int ends[2], status = -1;
    pid_t pid;
    posix_spawn_file_actions_t actions;
    if (!dladdr(&output, &library) || !realpath(library.dli_fname, path) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        runtime_fatal("cannot start the trace's writer: %s", strerror(errno));
    stpcpy(strrchr(path, '/'), "/oriel/trace-writer");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (posix_spawn(&pid, path, &actions, NULL, (char *[]){path, (char *)file, NULL}, environ) ||
        (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) > 0 && status))
        runtime_fatal("%s could not begin the trace", path);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    output = ends[0];
}

/* From mpiexec, the setting is a number, a colon, and the pipe. */
static bool start(void)
{
    const char *setting = setting_text(SETTING_TRACE);
    if (!setting || output)
        return setting;
    const char *rest = setting + strspn(setting, "0123456789");
    if ((has_writer = strncmp(rest, ":/proc/", strlen(":/proc/")) != 0))
        start_writer(setting);
    else if ((output = open(rest + 1, O_WRONLY | O_CLOEXEC)) < 0)
        runtime_fatal("ORIEL_TRACE is '%s', which leads to no mpiexec", setting);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    to_time_of_day = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - runtime_now();
    return true;
}

const struct lab_tool trace_tool = {.start = start,
                                    .conclude = conclude,
                                    .operation = operation,
                                    .counter_read = counter_read,
                                    .after_request = after_request,
                                    .before_sync = before_sync,
                                    .after_sync = after_sync,
                                    .transfer = transfer,
                                    .collective = collective};
