#include "tools/explore/window.h"

struct mark {
    enum rma_sync_kind kind;
    int from, to, event;
    unsigned number;
    struct mark *next;
};

struct lock *locks;
static struct win *windows; /* the latest first */
static unsigned windows_made[MOST_RANKS], locks_asked[MOST_RANKS];

void windows_clear(void)
{
    windows = NULL;
    locks = NULL;
    memset(windows_made, 0, sizeof windows_made);
    memset(locks_asked, 0, sizeof locks_asked);
}

/* The same ranks make their windows in the same order, so this is the oldest one that still lacks the rank.
 */
void window_join(int rank, const void *object, unsigned members)
{
    struct win *found = NULL;
    for (struct win *win = windows; win; win = win->next)
        if (win->members == members && !win->sides[rank].object)
            found = win;
    if (!found) {
        found = history_allocate(1, sizeof *found);
        found->members = members;
        found->next = windows;
        windows = found;
    }
    for (struct win *win = windows; win; win = win->next)
        if (win->sides[rank].object == object)
            win->sides[rank].object = win; /* it is freed, and its address in use again */
    found->sides[rank] = (struct side){object, windows_made[rank]++, ACCESS_BY_FENCE};
}

struct win *window_at(int rank, const void *object)
{
    struct win *win = windows;
    while (win->sides[rank].object != object)
        win = win->next;
    return win;
}

/* The latest with a number up to that one. */
static const struct mark *find_mark(const struct win *win, enum rma_sync_kind kind, int from, int to,
                                    unsigned number)
{
    const struct mark *mark = win->marks;
    while (mark && (mark->kind != kind || mark->from != from || mark->to != to || mark->number > number))
        mark = mark->next;
    return mark;
}

unsigned window_count(const struct win *win, enum rma_sync_kind kind, int from, int to)
{
    const struct mark *mark = find_mark(win, kind, from, to, UINT32_MAX);
    return mark ? mark->number : 0;
}

void window_mark(struct win *win, enum rma_sync_kind kind, int from, int to)
{
    struct mark *mark = history_allocate(1, sizeof *mark);
    *mark =
        (struct mark){kind, from, to, history_length(), window_count(win, kind, from, to) + 1, win->marks};
    win->marks = mark;
    history_fruitful();
}

bool after_mark(const struct win *win, enum rma_sync_kind kind, int from, int to, unsigned number)
{
    const struct mark *mark = find_mark(win, kind, from, to, number);
    return !number || (mark && mark->number == number && after(mark->event));
}

void lock_ask(struct win *win, int origin, int target, bool exclusive)
{
    struct lock *lock = history_allocate(1, sizeof *lock);
    *lock = (struct lock){.win = win,
                          .origin = origin,
                          .target = target,
                          .serial = locks_asked[origin]++,
                          .exclusive = exclusive,
                          .of_lock_all = win->sides[origin].access == ACCESS_BY_LOCK_ALL,
                          .asked = history_length(),
                          .next = locks};
    locks = lock;
}

struct lock *lock_in_use(const struct win *win, int origin, int target)
{
    struct lock *lock = locks;
    while (lock && (lock->win != win || lock->origin != origin || lock->target != target))
        lock = lock->next;
    return lock && !lock->closed ? lock : NULL;
}
