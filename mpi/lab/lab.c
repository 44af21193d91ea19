/* Implements the hooks: hands each RMA call to the tools that are on, and then carries it out. */
#include "mpi/lab/lab.h"

#include <execinfo.h>

#include "mpi/lab/check/check.h"
#include "mpi/lab/weak/steer.h"

static const struct lab_tool *const known_tools[] = {&facts_tool, &check_tool, &copies_tool, &trace_tool,
                                                     &steer_tool};
static const struct lab_tool *tools[sizeof known_tools / sizeof(void *)];
static size_t tool_count;
static bool weak;

static uintptr_t binding_start, binding_bytes;

void lab_look_past(const void *start, const void *end)
{
    binding_start = (uintptr_t)start;
    binding_bytes = (uintptr_t)end - binding_start;
}

static bool is_in_binding(const void *code)
{
    return (uintptr_t)code - binding_start < binding_bytes;
}

/* Unwinding here costs a normal run nothing. The answer stands for the rest of the call. */
const void *lab_caller(void)
{
    void *frames[64];
    const int count = is_in_binding(api_call.caller) ? backtrace(frames, sizeof frames / sizeof *frames) : 0;
    for (int i = 1; i < count; i++)
        if (is_in_binding(frames[i - 1]) && !is_in_binding(frames[i]))
            return api_call.caller = frames[i];
    return api_call.caller;
}

/* The checker's clocks have room for one job, so it leaves alone a window that spans more. */
static bool is_checked(const struct window *win)
{
    return check_is_on && !(win && group_has_guests(win->group));
}

#define EACH_TOOL(win, member, ...)                                             \
    for (size_t i_ = 0; i_ < tool_count; i_++)                                  \
        if (tools[i_]->member && (tools[i_] != &check_tool || is_checked(win))) \
    tools[i_]->member(__VA_ARGS__)

/* The request looks complete from the start, and the operation is completed when the program asks. That is
 * the latest moment allowed, and the one at which the tools must take it as complete. */
struct lab_request {
    struct request request;
    int rank;
    uint64_t ticket;
};

static int report_request(struct request *request, MPI_Status *status)
{
    const struct lab_request *mine = (struct lab_request *)request;
    struct window *win = handle_lookup(request->owner, HANDLE_WIN);
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    if (!win)
        return MPI_SUCCESS;
    EACH_TOOL(win, before_request, win, mine->rank, mine->ticket);
    const int error = steering ? steer_request(mine->ticket)
                      : weak   ? weak_request(win, mine->ticket)
                               : MPI_SUCCESS;
    link_complete(window_link(win, mine->rank), LINK_LOCALLY);
    EACH_TOOL(win, after_request, win, mine->rank, mine->ticket);
    return error;
}

static int operation(const struct rma_op *op, MPI_Request *handle)
{
    static const struct request_kind kind = {.destroy = request_free_record, .report = report_request};
    static uint64_t tickets;
    const uint64_t ticket = handle ? ++tickets : 0;
    op_hold_types(op, datatype_retain);
    EACH_TOOL(op->win, operation, op, ticket);
    if (weak)
        op->win->used = true;
    if (steering)
        STEER(NOTE_OPERATION, op, {ticket, (uint64_t)weak_accesses_followed(op)});
    else if (weak)
        weak_operation(op, ticket);
    const int error = weak ? MPI_SUCCESS : rma_issue(op, NULL);
    op_hold_types(op, datatype_release);
    if (handle && !error) {
        struct lab_request *request = runtime_alloc(1, sizeof *request);
        *request = (struct lab_request){.rank = op->to->link.rank, .ticket = ticket};
        request_init(&request->request, &kind, ON_WIN(op->win->owner.handle));
        request_complete(&request->request);
        *handle = request_publish(&request->request);
    }
    return error;
}

static int synchronise(const struct rma_sync *given)
{
    struct rma_sync sync = *given;
    int error = MPI_SUCCESS;
    EACH_TOOL(sync.win, before_sync, &sync);
    if (weak)
        error = steering ? steer_synchronise(&sync) : weak_synchronise(&sync);
    else
        sync.act(&sync);
    EACH_TOOL(sync.win, after_sync, given);
    return error;
}

static void window_opening(struct window *win)
{
    static unsigned windows;
    win->lab = runtime_alloc(1, sizeof *win->lab);
    win->lab->number = windows++;
    if (check_is_on && !is_checked(win) && win->rank == 0)
        runtime_warn("--check passes over a window whose ranks are of several jobs");
    if (weak)
        weak_open(win);
    if (steering)
        STEER(NOTE_WINDOW, win);
    EACH_TOOL(win, window_opening, win);
}

static void window_made(struct window *win)
{
    EACH_TOOL(win, window_made, win);
}

static void window_closing(struct window *win)
{
    EACH_TOOL(win, window_closing, win);
    if (weak)
        weak_close(win);
    free(win->lab);
}

/* The checker goes by the addresses that operations name, which in a dynamic window are never a copy's. */
static void *memory_exposed(struct window *win, void *base, size_t size)
{
    void *exposed = win->model == MPI_WIN_SEPARATE ? copies_add(win, base, size) : base;
    if (is_checked(win))
        history_expose(win, (uintptr_t)(win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? base : exposed), size);
    if (steering)
        STEER(
            NOTE_MEMORY, win,
            {(uintptr_t)(win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? base : exposed), (uintptr_t)exposed, size});
    return exposed;
}

static void memory_withdrawn(struct window *win, void *base, size_t size)
{
    if (is_checked(win))
        history_withdraw(win, win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? (uintptr_t)base : exposed_start(win),
                         size);
    if (steering)
        STEER(NOTE_MEMORY, win, {(uintptr_t)base});
    if (win->model == MPI_WIN_SEPARATE)
        copies_remove(win, base);
}

static void counter_read(struct window *win, int index, uint64_t total)
{
    if (total) /* whoever sees a notification sees its data, in the separate model too */
        copies_tool.after_sync(&(struct rma_sync){SYNC_MEMORY, .win = win});
    EACH_TOOL(win, counter_read, win, index, total);
}

static void transfer_begins(struct p2p_transfer *transfer)
{
    EACH_TOOL(NULL, transfer, transfer, false);
}

static void transfer_ends(const struct p2p_transfer *transfer)
{
    EACH_TOOL(NULL, transfer, (struct p2p_transfer *)transfer, true);
}

static void collective_begins(uint64_t context, uint32_t tag)
{
    EACH_TOOL(NULL, collective, context, tag, false, true);
}

static void collective_ends(uint64_t context, uint32_t tag, bool seen)
{
    EACH_TOOL(NULL, collective, context, tag, true, seen);
}

void lab_start(void)
{
    static const struct hooks lab_hooks = {
        operation,         synchronise,       window_opening,  window_made,       window_closing,
        memory_exposed,    memory_withdrawn,  counter_read,    message_leaving,   message_matched,
        collective_begins, message_probed,    transfer_ends,   transfer_ends,     collective_ends,
        partition_ready,   partition_arrived, transfer_begins, collective_opened, collective_given,
        data_given,        call_failed,       collective_uses, access_end_own,    buffer_used};
    weak = weak_start();
    for (size_t i = 0; i < sizeof tools / sizeof(void *); i++)
        if (known_tools[i]->start())
            tools[tool_count++] = known_tools[i];
    if (weak || tool_count)
        hooks = &lab_hooks;
}

void lab_conclude(void)
{
    EACH_TOOL(NULL, conclude, );
}

void lab_finish(void)
{
    hooks = NULL;
    tool_count = 0;
}
