/* A rank is a process, and its threads in the trace are lanes. Spans in one lane must nest, so it holds one
 * call, one epoch, or operations that will complete together. Messages and collectives overlap in any way,
 * and are the format's asynchronous spans, which need no lane. */
#include "tools/mpiexec/trace_events.h"

#include <err.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "mpi/lab/tool.h"
#include "mpi/lab/trace.h"

enum lane_kind { LANE_CALLS, LANE_EPOCHS, LANE_OPERATIONS, LANE_ARRIVALS, LANE_MESSAGES, LANE_KINDS };
enum { DEEPEST = 32, LANES_OF_A_KIND = 10000000, LONGEST_CALL = 48, RANK_BITS = 20 };

struct record {
    enum trace_kind kind;
    int rank, peer;
    uint64_t time, window, values[TRACE_VALUES];
    char call[LONGEST_CALL];
    char name[sizeof "\\uffff" * MPI_MAX_OBJECT_NAME]; /* of the window, as the inside of a JSON string */
};

struct lane {
    TAILQ_ENTRY(lane) link;
    enum lane_kind kind;
    int number, depth;
    uint64_t window;
    int target;               /* or ALL_RANKS */
    enum rma_sync_kind began; /* an epoch */
    bool ends_locally;
    uint64_t ticket;
    struct {
        char name[LONGEST_CALL];
        uint64_t arrow;
    } spans[DEEPEST];
};
TAILQ_HEAD(lane_list, lane);

/* A message or a collective that has begun, or a notification counter that has been read. */
struct item {
    TAILQ_ENTRY(item) link;
    uint64_t key[2], value; /* a span's id, or the counter's total */
    const char *category;
    char name[LONGEST_CALL];
};
TAILQ_HEAD(item_list, item);

static struct process {
    struct lane_list open[LANE_KINDS], idle[LANE_KINDS];
    struct item_list spans, counters;
    int lanes_made[LANE_KINDS];
    uint64_t serials;
} * *processes, *process;
static int process_count;

static const char *const categories[LANE_KINDS] = {"call", "epoch", "operation"};
static struct record now; /* the record at hand, which is that process's */
static uint64_t origin_time;
static FILE *events;

static void *present(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

static __attribute__((format(printf, 4, 5))) void emit(char phase, int rank, int lane, const char *format,
                                                       ...)
{
    (void)fprintf(events, ",{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"ts\":%.3f,", phase, rank, lane,
                  phase == 'M' ? 0 : (double)(int64_t)(now.time - origin_time) / 1000);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(events, format, arguments);
    va_end(arguments);
    (void)fputs("}\n", events);
}

static void emit_arrow(char phase, int rank, int lane, const char *name, uint64_t id)
{
    emit(phase, rank, lane, "%s\"name\":\"%s\",\"cat\":\"arrow\",\"id\":%" PRIu64,
         phase == 'f' ? "\"bp\":\"e\"," : "", name, id);
}

/* Odd for a message, which its sender numbers itself. */
static uint64_t id_of(int rank, uint64_t serial, bool message)
{
    return (serial << RANK_BITS | (uint64_t)rank) * 2 + message;
}

/* Above every rank: Perfetto takes a lane with its process's number for the main thread, and drops its name.
 */
static int first_lane(enum lane_kind kind)
{
    return ((int)kind + 1) * LANES_OF_A_KIND;
}

static int lane_name(enum lane_kind kind)
{
    static const char *const names[LANE_KINDS] = {"calls", "epochs", "operations", "arrivals", "messages"};
    const int number = first_lane(kind) + process->lanes_made[kind]++;
    emit('M', now.rank, number, "\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}", names[kind]);
    return number;
}

static void find_process(void)
{
    if (now.rank >= process_count) {
        processes =
            (struct process **)present(reallocarray((void *)processes, (size_t)now.rank + 1, sizeof(void *)));
        while (process_count <= now.rank)
            processes[process_count++] = NULL;
    }
    if ((process = processes[now.rank]))
        return;
    process = processes[now.rank] = present(calloc(1, sizeof *process));
    for (size_t kind = 0; kind < LANE_KINDS; kind++) {
        TAILQ_INIT(&process->open[kind]);
        TAILQ_INIT(&process->idle[kind]);
    }
    TAILQ_INIT(&process->spans);
    TAILQ_INIT(&process->counters);
    lane_name(LANE_MESSAGES);
    emit('M', now.rank, lane_name(LANE_ARRIVALS), "\"name\":\"process_name\",\"args\":{\"name\":\"rank %d\"}",
         now.rank);
}

static struct lane *lane_take(enum lane_kind kind)
{
    struct lane *lane = TAILQ_FIRST(&process->idle[kind]);
    if (lane)
        TAILQ_REMOVE(&process->idle[kind], lane, link);
    else
        (lane = present(calloc(1, sizeof *lane)))->number = lane_name(kind);
    *lane = (struct lane){.kind = kind, .number = lane->number, .window = now.window, .target = now.peer};
    TAILQ_INSERT_TAIL(&process->open[kind], lane, link);
    return lane;
}

/* `details` are further members of the event's arguments, each with a comma before it. */
static void span_begin(struct lane *lane, const char *name, const char *details)
{
    char target[32] = "";
    if (lane->target != ALL_RANKS)
        (void)sprintf(target, ",\"target\":%d", lane->target);
    emit('B', now.rank, lane->number, "\"name\":\"%s\",\"cat\":\"%s\",\"args\":{\"window\":\"%s\"%s%s}", name,
         categories[lane->kind], now.name, target, details);
    (void)snprintf(lane->spans[lane->depth++].name, LONGEST_CALL, "%s", name);
}

static void lane_end(struct lane *lane)
{
    while (lane->depth--)
        emit('E', now.rank, lane->number, "\"name\":\"%s\",\"cat\":\"%s\",\"args\":{}",
             lane->spans[lane->depth].name, categories[lane->kind]);
    TAILQ_REMOVE(&process->open[lane->kind], lane, link);
    TAILQ_INSERT_HEAD(&process->idle[lane->kind], lane, link);
}

static void on_operation(void)
{
    const uint64_t ticket = now.values[0];
    const bool fetches = now.values[1];
    struct lane *lane = ticket ? NULL : TAILQ_LAST(&process->open[LANE_OPERATIONS], lane_list);
    while (lane && (lane->ticket || lane->window != now.window || lane->target != now.peer ||
                    lane->ends_locally != fetches))
        lane = TAILQ_PREV(lane, lane_list, link);
    if (!lane || lane->depth == DEEPEST) {
        lane = lane_take(LANE_OPERATIONS);
        lane->ticket = ticket;
        lane->ends_locally = fetches || ticket;
    }
    const uint64_t arrow = lane->spans[lane->depth].arrow = id_of(now.rank, ++process->serials, false);
    char details[120];
    const int size =
        sprintf(details, ",\"offset\":%" PRIu64 ",\"bytes\":%" PRIu64, now.values[2], now.values[3]);
    if (now.values[4] != UINT64_MAX)
        (void)sprintf(details + size, ",\"counter\":%" PRIu64, now.values[4]);
    span_begin(lane, now.call, details);
    emit_arrow('s', now.rank, lane->number, "target", arrow);
}

/* The arrows end where the origin takes the operations for complete: when they arrived, no one can tell. */
static void complete(struct lane *lane)
{
    emit('X', lane->target, first_lane(LANE_ARRIVALS),
         "\"dur\":0.001,\"name\":\"from rank %d\",\"cat\":\"arrival\"", now.rank);
    for (int i = 0; i < lane->depth; i++)
        emit_arrow('f', lane->target, first_lane(LANE_ARRIVALS), "target", lane->spans[i].arrow);
    lane_end(lane);
}

static void on_request(void)
{
    struct lane *lane = TAILQ_FIRST(&process->open[LANE_OPERATIONS]);
    while (lane && lane->ticket != now.values[0])
        lane = TAILQ_NEXT(lane, link);
    if (lane)
        complete(lane);
}

static bool ends_epoch(const struct rma_sync *sync, const struct lane *epoch)
{
    switch (epoch->began) {
    case SYNC_POST:
        return sync->kind == SYNC_WAIT;
    case SYNC_START:
        return sync->kind == SYNC_COMPLETE;
    case SYNC_LOCK:
        return sync->kind == SYNC_UNLOCK && sync->rank == epoch->target;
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

/* Several threads may be in calls, and any that is alike will do. */
static void end_call(void)
{
    struct lane *lane = TAILQ_FIRST(&process->open[LANE_CALLS]);
    while (lane && (lane->window != now.window || lane->target != now.peer ||
                    strcmp(lane->spans->name, now.call) != 0))
        lane = TAILQ_NEXT(lane, link);
    if (lane)
        lane_end(lane);
}

static void on_return(void)
{
    const struct rma_sync sync = {.kind = (enum rma_sync_kind)now.values[1],
                                  .rank = now.peer,
                                  .assertions = (int)now.values[2],
                                  .lock = (enum rma_lock)now.values[3]};
    end_call();
    for (struct lane *lane = TAILQ_FIRST(&process->open[LANE_OPERATIONS]), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        if (lane->window == now.window && sync_completes(&sync, lane->target, !lane->ends_locally))
            complete(lane);
    }
    for (struct lane *lane = TAILQ_FIRST(&process->open[LANE_EPOCHS]), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        if (lane->window == now.window && ends_epoch(&sync, lane))
            lane_end(lane);
    }
    if (epoch_begun(&sync)) {
        struct lane *lane = lane_take(LANE_EPOCHS);
        lane->began = sync.kind;
        span_begin(lane, epoch_begun(&sync), "");
    }
}

static struct item *item_find(const struct item_list *list, uint64_t key, uint64_t subkey)
{
    struct item *item = TAILQ_FIRST(list);
    while (item && (item->key[0] != key || item->key[1] != subkey))
        item = TAILQ_NEXT(item, link);
    return item;
}

static struct item *item_add(struct item_list *list, uint64_t key, uint64_t subkey)
{
    struct item *item = present(calloc(1, sizeof *item));
    item->key[0] = key;
    item->key[1] = subkey;
    TAILQ_INSERT_TAIL(list, item, link);
    return item;
}

/* A notification's operation has arrived when its counter is seen to rise, whatever its origin knows. */
static void on_counter(void)
{
    const uint64_t index = now.values[0], total = now.values[1];
    struct item *counter;
    TAILQ_FOREACH (counter, &process->counters, link)
        if (index == UINT64_MAX && counter->key[0] == now.window)
            counter->value = 0;
    counter = item_find(&process->counters, now.window, index);
    if (total == (counter ? counter->value : 0))
        return;
    (counter ? counter : item_add(&process->counters, now.window, index))->value = total;
    emit('X', now.rank, first_lane(LANE_ARRIVALS),
         "\"dur\":0.001,\"name\":\"notified\",\"cat\":\"arrival\",\"args\":{\"window\":\"%s\",\"counter\":"
         "%" PRIu64 ",\"total\":%" PRIu64 "}",
         now.name, index, total);
}

static void emit_async(char phase, const struct item *span, const char *details)
{
    emit(phase, now.rank, first_lane(LANE_MESSAGES),
         "\"name\":\"%s\",\"cat\":\"%s\",\"id\":%" PRIu64 ",\"args\":{%s}", span->name, span->category,
         span->value, details);
}

/* False if there is none: a program can ask twice whether something has ended. */
static bool async_end(struct item *span, const char *details)
{
    if (!span)
        return false;
    emit_async('e', span, details);
    TAILQ_REMOVE(&process->spans, span, link);
    free(span);
    return true;
}

/* One that has the same key belongs to a request that was freed. */
static void async_begin(uint64_t key, uint64_t subkey, const char *category, const char *details)
{
    async_end(item_find(&process->spans, key, subkey), "");
    struct item *span = item_add(&process->spans, key, subkey);
    span->value = id_of(now.rank, ++process->serials, false);
    span->category = category;
    memcpy(span->name, now.call, sizeof span->name);
    emit_async('b', span, details);
}

/* An arrow needs something in a lane to hold on to. */
static void on_transfer(void)
{
    const bool begins = now.kind == TRACE_BEGIN, sends = begins == (now.values[4] != 0);
    char details[120] = "";
    if (begins || !sends)
        (void)sprintf(details, "\"communicator\":%" PRIu64 ",\"%s\":%d,\"tag\":%d,\"bytes\":%" PRIu64,
                      now.values[1], sends ? "target" : "source", now.peer, (int)now.values[2],
                      now.values[3]);
    if (begins)
        async_begin(now.values[0], UINT64_MAX, "message", details);
    else if (!async_end(item_find(&process->spans, now.values[0], UINT64_MAX), details))
        return;
    if (!now.values[4])
        return;
    emit('X', now.rank, first_lane(LANE_MESSAGES),
         "\"dur\":0.001,\"name\":\"%s rank %d\",\"cat\":\"message\"", sends ? "to" : "from", now.peer);
    emit_arrow(sends ? 's' : 'f', now.rank, first_lane(LANE_MESSAGES), "message",
               id_of(sends ? now.rank : now.peer, now.values[4], true));
}

static void on_collective(void)
{
    char details[40];
    (void)sprintf(details, "\"communicator\":%" PRIu64, now.values[1]);
    if (now.values[0])
        async_end(item_find(&process->spans, now.values[1], now.values[2]), "");
    else
        async_begin(now.values[1], now.values[2], "collective", details);
}

/* Leaves out any bytes that are not UTF-8. */
static void read_name(const char *digits)
{
    static iconv_t to_utf16;
    char bytes[MPI_MAX_OBJECT_NAME], *from = bytes, *end = now.name;
    uint16_t units[MPI_MAX_OBJECT_NAME];
    char *to = (char *)units;
    size_t left = 0, room = sizeof units;
    for (; left < sizeof bytes && digits[0] && digits[1]; digits += 2)
        bytes[left++] = (char)strtol((char[]){digits[0], digits[1], 0}, NULL, 16);
    to_utf16 = to_utf16 ? to_utf16 : iconv_open("UTF-16LE//IGNORE", "UTF-8");
    (void)iconv(to_utf16, &from, &left, &to, &room);
    for (const uint16_t *unit = units; (const char *)unit < to; unit++) {
        const unsigned code = le16toh(*unit);
        end += sprintf(end, code < ' ' || code > '~' || strchr("\"\\<", (int)code) ? "\\u%04x" : "%c", code);
    }
    if (end == now.name)
        (void)sprintf(now.name, "window %" PRIu64, now.window);
}

static bool read_record(char *line)
{
    now.kind = (enum trace_kind)strtol(line, &line, 10);
    now.rank = (int)strtol(line, &line, 10);
    now.time = strtoull(line, &line, 10);
    now.window = strtoull(line, &line, 10);
    now.peer = (int)strtol(line, &line, 10);
    for (size_t i = 0; i < TRACE_VALUES; i++)
        now.values[i] = strtoull(line, &line, 10);
    if (*line++ != ' ' || now.rank < 0 || now.rank >> RANK_BITS)
        return false;
    (void)snprintf(now.call, sizeof now.call, "%s", strsep(&line, " "));
    read_name(line ? line : "");
    return true;
}

static void on_record(void)
{
    find_process();
    if (now.kind == TRACE_OPERATION)
        on_operation();
    else if (now.kind == TRACE_REQUEST)
        on_request();
    else if (now.kind == TRACE_SYNC && now.values[0])
        on_return();
    else if (now.kind == TRACE_SYNC)
        span_begin(lane_take(LANE_CALLS), now.call, "");
    else if (now.kind == TRACE_COUNTER)
        on_counter();
    else if (now.kind == TRACE_COLLECTIVE)
        on_collective();
    else if (now.kind != TRACE_CONCLUSION)
        on_transfer();
    while (now.kind == TRACE_CONCLUSION && async_end(TAILQ_FIRST(&process->spans), ""))
        continue;
}

/* A program that uses the library of release 0.1 sends events, and not records. */
char *trace_events_of(const char *records, size_t size, int64_t origin)
{
    char *text, *copy = present(strndup(records, size)), *rest = copy;
    size_t length;
    events = present(open_memstream(&text, &length));
    origin_time = (uint64_t)origin * 1000000000;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (*line == ',')
            (void)fprintf(events, "%s\n", line);
        else if (read_record(line))
            on_record();
    }
    (void)fclose(events);
    free(copy);
    return present(text);
}
