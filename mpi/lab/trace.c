/* The tracer: writes events in Chrome's trace format to a pipe, from which mpiexec makes the file. Each
 * leaves as it happens, so a rank that hangs or dies loses none.
 *
 * A rank is a process, and its threads in the trace are lanes. Spans in one lane must nest, so it holds one
 * call, one epoch, or operations that will complete together. */
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#include "mpi/lab/tool.h"
#include "runtime/runtime.h"
#include "runtime/settings.h"

enum lane_kind { LANE_CALLS, LANE_EPOCHS, LANE_OPERATIONS, LANE_ARRIVALS, LANE_KINDS };
enum { DEEPEST = 32, LANES_OF_A_KIND = 10000000 };

struct lane {
    TAILQ_ENTRY(lane) link;
    enum lane_kind kind;
    int number, depth;
    int rank;                 /* the target, or ALL_RANKS */
    enum rma_sync_kind began; /* an epoch */
    bool ends_locally;
    uint64_t ticket, arrows[DEEPEST];
};
TAILQ_HEAD(lane_list, lane);

struct trace_window {
    struct lane_list epochs, operations;
};

static int pipe_end;
static uint64_t origin; /* of the trace's time, on our monotonic clock */
static iconv_t to_utf16;
static struct lane_list idle[LANE_KINDS];
static THREAD_LOCAL struct lane *call;

/* One write of at most PIPE_BUF bytes, so that the lines of a host's ranks do not mix. */
static __attribute__((format(printf, 5, 6))) void emit(char phase, int rank, int lane, uint64_t when,
                                                       const char *format, ...)
{
    char line[PIPE_BUF];
    int size = sprintf(line, ",{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"ts\":%.3f,", phase, rank, lane,
                       (double)(int64_t)(when - origin) / 1000);
    va_list arguments;
    va_start(arguments, format);
    size += vsprintf(line + size, format, arguments);
    va_end(arguments);
    size += sprintf(line + size, "}\n");
    if (TEMP_FAILURE_RETRY(write(pipe_end, line, (size_t)size)) < 0)
        runtime_fatal("cannot write the trace: %s", strerror(errno));
}

/* The window's name as the inside of a JSON string, without any bytes that are not UTF-8. */
static const char *name_of(const struct window *win)
{
    static char text[sizeof "\\uffff" * MPI_MAX_OBJECT_NAME];
    uint16_t units[MPI_MAX_OBJECT_NAME];
    char *from = (char *)win->name, *to = (char *)units, *end = text;
    size_t left = strlen(from), room = sizeof units;
    (void)iconv(to_utf16, &from, &left, &to, &room);
    for (const uint16_t *unit = units; (const char *)unit < to; unit++) {
        const unsigned code = le16toh(*unit);
        end += sprintf(end, code < ' ' || code > '~' || strchr("\"\\<", (int)code) ? "\\u%04x" : "%c", code);
    }
    if (end == text)
        (void)sprintf(text, "window %u", win->lab->number);
    return text;
}

static int lane_name(enum lane_kind kind)
{
    static const char *const names[LANE_KINDS] = {"calls", "epochs", "operations", "arrivals"};
    static int made[LANE_KINDS];
    const int number = (int)kind * LANES_OF_A_KIND + ++made[kind];
    emit('M', runtime_job.rank, number, origin, "\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}",
         names[kind]);
    return number;
}

static struct lane *lane_take(enum lane_kind kind, int rank)
{
    struct lane *lane = TAILQ_FIRST(&idle[kind]);
    if (lane)
        TAILQ_REMOVE(&idle[kind], lane, link);
    else
        (lane = runtime_alloc(1, sizeof *lane))->number = lane_name(kind);
    *lane = (struct lane){.kind = kind, .number = lane->number, .rank = rank};
    return lane;
}

/* `details` are further members of the event's arguments, each with a comma before it. */
static void span_begin(struct lane *lane, const struct window *win, const char *name, uint64_t when,
                       const char *details)
{
    static const char *const categories[LANE_KINDS] = {"call", "epoch", "operation"};
    char target[32] = "";
    if (lane->rank != ALL_RANKS)
        (void)sprintf(target, ",\"target\":%d", world_rank_of(win, lane->rank));
    emit('B', runtime_job.rank, lane->number, when,
         "\"name\":\"%s\",\"cat\":\"%s\",\"args\":{\"window\":\"%s\"%s%s}", name, categories[lane->kind],
         name_of(win), target, details);
    lane->depth++;
}

static void lane_end(struct lane *lane, uint64_t when)
{
    while (lane->depth--)
        emit('E', runtime_job.rank, lane->number, when, "\"args\":{}");
    TAILQ_INSERT_HEAD(&idle[lane->kind], lane, link);
}

static void operation(const struct rma_op *op, uint64_t ticket)
{
    static uint64_t operations;
    struct lane_list *open = &op->win->lab->trace->operations;
    const int rank = op->to->link.rank;
    const bool fetches = op->result.type;
    struct lane *lane = ticket ? NULL : TAILQ_LAST(open, lane_list);
    while (lane && (lane->ticket || lane->rank != rank || lane->ends_locally != fetches))
        lane = TAILQ_PREV(lane, lane_list, link);
    if (!lane || lane->depth == DEEPEST) {
        lane = lane_take(LANE_OPERATIONS, rank);
        lane->ticket = ticket;
        lane->ends_locally = fetches || ticket;
        TAILQ_INSERT_TAIL(open, lane, link);
    }
    const uint64_t now = runtime_now();
    const uint64_t arrow = lane->arrows[lane->depth] =
        ++operations * (uint64_t)runtime_job.size + (uint64_t)runtime_job.rank;
    char details[80];
    (void)sprintf(details, ",\"offset\":%" PRIu64 ",\"bytes\":%zu",
                  op->address - op->to->link.card.memory.span.start, op->bytes);
    span_begin(lane, op->win, api_call.name, now, details);
    emit('s', runtime_job.rank, lane->number, now, "\"name\":\"target\",\"cat\":\"arrow\",\"id\":%" PRIu64,
         arrow);
}

/* The arrows end where the origin takes the operations for complete: when they arrived, no one can tell. */
static void complete(struct window *win, struct lane *lane, uint64_t now)
{
    const int target = world_rank_of(win, lane->rank), arrivals = LANE_ARRIVALS * LANES_OF_A_KIND + 1;
    emit('X', target, arrivals, now, "\"dur\":0.001,\"name\":\"from rank %d\",\"cat\":\"arrival\"",
         runtime_job.rank);
    for (int i = 0; i < lane->depth; i++)
        emit('f', target, arrivals, now, "\"bp\":\"e\",\"name\":\"target\",\"cat\":\"arrow\",\"id\":%" PRIu64,
             lane->arrows[i]);
    TAILQ_REMOVE(&win->lab->trace->operations, lane, link);
    lane_end(lane, now);
}

static void after_request(struct window *win, int rank, uint64_t ticket)
{
    (void)rank;
    struct lane *lane = TAILQ_FIRST(&win->lab->trace->operations);
    while (lane && lane->ticket != ticket)
        lane = TAILQ_NEXT(lane, link);
    if (lane)
        complete(win, lane, runtime_now());
}

static void before_sync(struct rma_sync *sync)
{
    call = lane_take(LANE_CALLS, sync->rank);
    span_begin(call, sync->win, api_call.name, runtime_now(), "");
}

static bool ends_epoch(const struct rma_sync *sync, const struct lane *epoch)
{
    switch (epoch->began) {
    case SYNC_POST:
        return sync->kind == SYNC_WAIT;
    case SYNC_START:
        return sync->kind == SYNC_COMPLETE;
    case SYNC_LOCK:
        return sync->kind == SYNC_UNLOCK && sync->rank == epoch->rank;
    default:
        return sync->kind != SYNC_MEMORY;
    }
}

static const char *epoch_begun(const struct rma_sync *sync)
{
    switch (sync->kind) {
    case SYNC_FENCE:
        return sync->assertions & MPI_MODE_NOSUCCEED ? NULL : "fence epoch";
    case SYNC_POST:
        return "exposure epoch";
    case SYNC_START:
        return "access epoch";
    case SYNC_LOCK:
        return sync->rank == ALL_RANKS          ? "lock_all epoch"
               : sync->lock == LOCKED_EXCLUSIVE ? "exclusive lock epoch"
                                                : "shared lock epoch";
    default:
        return NULL;
    }
}

static void after_sync(const struct rma_sync *sync)
{
    struct trace_window *trace = sync->win->lab->trace;
    const uint64_t now = runtime_now();
    lane_end(call, now);
    for (struct lane *lane = TAILQ_FIRST(&trace->operations), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        if (sync_completes(sync, lane->rank, !lane->ends_locally))
            complete(sync->win, lane, now);
    }
    for (struct lane *lane = TAILQ_FIRST(&trace->epochs), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        if (ends_epoch(sync, lane)) {
            TAILQ_REMOVE(&trace->epochs, lane, link);
            lane_end(lane, now);
        }
    }
    if (epoch_begun(sync)) {
        struct lane *lane = lane_take(LANE_EPOCHS, sync->rank);
        lane->began = sync->kind;
        TAILQ_INSERT_TAIL(&trace->epochs, lane, link);
        span_begin(lane, sync->win, epoch_begun(sync), now, "");
    }
}

static void window_opening(struct window *win)
{
    struct trace_window *trace = win->lab->trace = runtime_alloc(1, sizeof *trace);
    TAILQ_INIT(&trace->epochs);
    TAILQ_INIT(&trace->operations);
}

static void window_closing(struct window *win)
{
    free(win->lab->trace);
}

/* The setting is the second at which the job began, a colon, and the pipe. Hosts share only the time of day.
 */
static bool start(void)
{
    const char *setting = setting_text(SETTING_TRACE);
    if (!setting || to_utf16)
        return setting;
    char *path;
    const int64_t began = strtoll(setting, &path, 10);
    if (*path != ':' || (pipe_end = open(path + 1, O_WRONLY | O_CLOEXEC)) < 0)
        runtime_fatal("ORIEL_TRACE is '%s', which leads to no mpiexec: use mpiexec --trace=FILE", setting);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    origin = runtime_now() - (uint64_t)((now.tv_sec - began) * 1000000000 + now.tv_nsec);
    to_utf16 = iconv_open("UTF-16LE//IGNORE", "UTF-8");
    for (size_t kind = 0; kind < LANE_KINDS; kind++)
        TAILQ_INIT(&idle[kind]);
    emit('M', runtime_job.rank, lane_name(LANE_ARRIVALS), origin,
         "\"name\":\"process_name\",\"args\":{\"name\":\"rank %d\"}", runtime_job.rank);
    return true;
}

const struct lab_tool trace_tool = {.start = start,
                                    .window_opening = window_opening,
                                    .window_closing = window_closing,
                                    .operation = operation,
                                    .after_request = after_request,
                                    .before_sync = before_sync,
                                    .after_sync = after_sync};
