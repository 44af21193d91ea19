/* The checker as a tool: what each synchronisation call completes, orders and asserts. */

#include "mpi/lab/check/check.h"

/* A barrier joins flags with `or`, so each of these assertions has one flag for given and one for left out.
 */
#define LEFT_OUT(assertions) ((uint64_t)(assertions) << 32)

bool check_is_on;

static void report_assertion(const struct window *win, const char *kind, const struct site *other,
                             const char *cause)
{
    report("error", kind, site_here(), other, " on %s" AT ": %s%s%s\n  fix: leave the assertion out",
           report_window(win), SITE(site_here()), cause, other ? " at " : "", other ? other->where : "");
}

static void check_no_store(const struct rma_sync *sync)
{
    struct check_window *check = sync->win->lab->check;
    if (sync->assertions & MPI_MODE_NOSTORE && check->stored_at)
        report_assertion(sync->win, "false assertion MPI_MODE_NOSTORE", check->stored_at,
                         "since the last synchronisation, the window was stored to");
    check->stored_at = NULL;
}

static void fence(struct rma_sync *sync)
{
    const int collective = MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    struct window *win = sync->win;
    struct check_window *check = win->lab->check;
    if (sync->assertions & MPI_MODE_NOPRECEDE && win->fenced && win->used)
        report_assertion(win, "false assertion MPI_MODE_NOPRECEDE", NULL,
                         "it completes this rank's operations");
    check->no_put_in_fence[++check->fences % 2] = sync->assertions & MPI_MODE_NOPUT ? site_here() : NULL;
    /* One that ends no epoch promises only that the next one's operations wait for their target. */
    const bool orders =
        !(sync->assertions & MPI_MODE_NOPRECEDE) || (win->fenced && win->used) || win->loads_expected;
    clock_join(&check->opened_with[check->fences % 2], clock_export(ROOM_FOR_CLOCK));
    const uint64_t all = mail_barrier(
        win, check->fences,
        (uint64_t)(sync->assertions & collective) | LEFT_OUT(~sync->assertions & collective), orders);
    if (sync->assertions & MPI_MODE_NOPRECEDE && all & LEFT_OUT(MPI_MODE_NOPRECEDE))
        report_assertion(win, "false assertion MPI_MODE_NOPRECEDE", NULL, "not every rank gives it");
    if (sync->assertions & MPI_MODE_NOSUCCEED && all & LEFT_OUT(MPI_MODE_NOSUCCEED))
        report_assertion(win, "false assertion MPI_MODE_NOSUCCEED", NULL, "not every rank gives it");
    sync->assertions &= ~MPI_MODE_NOPRECEDE;
}

static void mail_to(const struct link *link, enum mail_kind kind, const tick *now, uint64_t flags)
{
    mail_send(link->peer, (struct mail_address){kind, runtime_job.rank, link_name(link), 0}, now, flags);
}

static struct mail_address mail_from(struct window *win, int rank, enum mail_kind kind)
{
    return (struct mail_address){kind, world_rank_of(win, rank), name_at(win, win->rank), 0};
}

/* An origin knows that its target has posted only if it has read from it. */
static void complete(struct window *win)
{
    for (const struct rma_target *target = win->opened; target; target = target->next_opened) {
        const struct mail_address post = mail_from(win, target->link.rank, MAIL_POST);
        if (win->lab->check->peers[target->link.rank].has_read)
            mail_acquire(post);
        else
            mail_drop(mail_at(post));
    }
    check_settle();
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    for (const struct rma_target *target = win->opened; target; target = target->next_opened)
        mail_to(&target->link, MAIL_COMPLETE, now, 0);
}

static void post(const struct rma_sync *sync)
{
    struct check_window *check = sync->win->lab->check;
    check->exposed_to = group_retain((struct group *)sync->group);
    check->no_put_in_post = sync->assertions & MPI_MODE_NOPUT ? site_here() : NULL;
    clock_acquire(NULL); /* for our own unlock */
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    clock_join(&check->opened_with[0], now);
    lock_note_exposure(sync->win, site_here(), now);
    for (int i = 0; i < sync->group->size; i++)
        mail_to(window_link(sync->win, window_member(sync->win, sync->group, i)), MAIL_POST, now,
                strand_self()->slot << 1 | !!(sync->assertions & MPI_MODE_NOCHECK));
}

static void start_epoch(const struct rma_sync *sync)
{
    static const char kind[] = "false assertion MPI_MODE_NOCHECK";
    struct window *win = sync->win;
    const bool unchecked = sync->assertions & MPI_MODE_NOCHECK;
    const tick *now = clock_read(ROOM_FOR_CLOCK);
    for (const struct rma_target *target = win->opened; target; target = target->next_opened) {
        const struct mail *post = mail_await(mail_from(win, target->link.rank, MAIL_POST));
        if ((post->flags & 1) != unchecked)
            report_assertion(win, kind, NULL,
                             "it and the matching MPI_Win_post must both give it, or neither");
        else if (unchecked && now[post->flags >> 1] < post->clock[post->flags >> 1])
            report_assertion(win, kind, NULL, "nothing orders the matching MPI_Win_post before it");
        win->lab->check->peers[target->link.rank].has_read = false;
        if (win->loads_expected)
            clock_acquire(post->clock);
    }
}

static void end_exposure(struct window *win)
{
    struct group *origins = win->lab->check->exposed_to;
    for (int i = 0; i < origins->size; i++)
        mail_acquire(mail_from(win, window_member(win, origins, i), MAIL_COMPLETE));
    group_release(origins);
    history_end_exposure(win);
    lock_note_exposure(win, NULL, clock_export(ROOM_FOR_CLOCK));
}

#define EACH_RANK_OF(sync)                               \
    for (int rank = (sync)->rank < 0 ? 0 : (sync)->rank; \
         rank < ((sync)->rank < 0 ? win->size : (sync)->rank + 1); rank++)

static void before_sync(struct rma_sync *sync)
{
    struct window *win = sync->win;
    loads_settle();
    if (sync_completes(sync, sync->rank, false))
        EACH_RANK_OF (sync)
            access_before_completion(win, rank, 0, sync);
    check_no_store(sync);
    switch (sync->kind) {
    case SYNC_FENCE:
        fence(sync);
        break;
    case SYNC_FREE:
        mail_barrier(win, ++win->lab->check->fences, 0, true);
        break;
    case SYNC_POST:
        post(sync);
        sync->assertions = 0; /* so that a false MPI_MODE_NOCHECK is reported and does not hang */
        break;
    case SYNC_START:
        sync->assertions = 0;
        break;
    case SYNC_COMPLETE:
        complete(win);
        break;
    case SYNC_UNLOCK:
        check_settle();
        EACH_RANK_OF (sync)
            lock_leave(win, rank);
        check_settle();
        break;
    default:
        break;
    }
}

static void after_sync(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    struct check_window *check = win->lab->check;
    access_after_completion(win, sync->rank, 0);
    loads_fence();
    if (sync->kind == SYNC_FENCE || sync->kind == SYNC_POST || sync->kind == SYNC_START ||
        sync->kind == SYNC_LOCK)
        check->opened_at = site_here();
    if (sync->kind == SYNC_START) {
        start_epoch(sync);
    } else if (sync->kind == SYNC_WAIT) {
        end_exposure(win);
    } else if (sync->kind == SYNC_MEMORY) {
        flag_sync(win);
    } else if (sync->kind == SYNC_LOCK) {
        check->all_unchecked = sync->assertions;
        EACH_RANK_OF (sync)
            if (sync->rank == rank || target_access(window_target_so_far(win, rank)))
                lock_enter(win, rank, sync->lock, sync->assertions);
    }
}

static void before_request(struct window *win, int rank, uint64_t ticket)
{
    access_before_completion(win, rank, ticket, NULL);
}

static void window_opening(struct window *win)
{
    struct check_window *check = runtime_alloc(1, sizeof *check + (size_t)win->size * sizeof *check->peers);
    check->made_at = check->opened_at = site_here();
    win->lab->check = check;
}

static void window_closing(struct window *win)
{
    struct check_window *check = win->lab->check;
    loads_forget_neighbours(win);
    lock_forget(&check->lock);
    for (int rank = 0; rank < win->size; rank++)
        free(check->peers[rank].completed);
    free(check->opened_with[0]);
    free(check->opened_with[1]);
    free(check->all_writes);
    free(check);
}

static bool start(void)
{
    check_is_on = setting_number(SETTING_CHECK, 1);
    if (check_is_on) {
#define CHECK_REGISTER(kind, handler) am_register(AM_CHECK_##kind, handler);
        CHECK_MESSAGES(CHECK_REGISTER)
        clock_start();
        report_start();
    }
    return check_is_on;
}

/* After the barrier every access has been compared. */
static void conclude(void)
{
    loads_flush();
    report_leaks();
    mail_barrier(NULL, 0, 0, true);
    check_is_on = false;
}

const struct lab_tool check_tool = {.start = start,
                                    .conclude = conclude,
                                    .window_opening = window_opening,
                                    .window_made = loads_watch_neighbours,
                                    .window_closing = window_closing,
                                    .operation = access_operation,
                                    .counter_read = flag_count,
                                    .transfer = message_transfer,
                                    .collective = message_collective,
                                    .before_request = before_request,
                                    .after_request = access_after_completion,
                                    .before_sync = before_sync,
                                    .after_sync = after_sync};
