/* A window as the explorer sees it: its members, the calls that they have made on it, and its locks. All
 * ranks are the world's, and a set of them has a bit for each. */
#ifndef EXPLORE_WINDOW_H
#define EXPLORE_WINDOW_H

#include "tools/explore/history.h"
#include "tools/explore/note.h"
#include "tools/explore/rank.h"

#define EACH_RANK(rank, set)                      \
    for (int rank = 0; rank < MOST_RANKS; rank++) \
        if ((set) >> rank & 1)

struct lock {
    struct win *win;
    int origin, target;
    unsigned serial;
    bool exclusive, of_lock_all;
    bool retired;                         /* its unlock has returned */
    int asked, granted, closed, released; /* events */
    struct lock *next;
};

struct win {
    unsigned members;
    bool shared; /* its ranks may load and store each other's parts */
    struct side {
        const void *object;
        unsigned serial;
        enum { ACCESS_BY_FENCE, ACCESS_BY_START, ACCESS_BY_LOCK, ACCESS_BY_LOCK_ALL } access;
    } sides[MOST_RANKS];
    struct mark *marks;
    struct win *next;
};

/* Of all windows, the latest first. */
extern struct lock *locks;

void windows_clear(void);
void window_join(int rank, const void *object, unsigned members);
struct win *window_at(int rank, const void *object);

/* A call from one rank that concerns another. Each kind is numbered from 1 for each such pair. */
void window_mark(struct win *win, enum rma_sync_kind kind, int from, int to);
unsigned window_count(const struct win *win, enum rma_sync_kind kind, int from, int to);
bool after_mark(const struct win *win, enum rma_sync_kind kind, int from, int to, unsigned number);

void lock_ask(struct win *win, int origin, int target, bool exclusive);
/* The one that the origin has asked for and not begun to release, or NULL. */
struct lock *lock_in_use(const struct win *win, int origin, int target);

/* What MPI_Win_test looks at. */
static inline name_t exposure_of(const struct win *win, int rank)
{
    return name_of(PLACE_EXPOSURE, rank, 0, win->sides[rank].serial);
}

#endif
