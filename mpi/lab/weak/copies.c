/* The separate memory model. RMA reaches a public copy, and the program's loads and stores a private one. A
 * third copy holds what the two last agreed on, and so shows which of them has changed a byte. */

#include "mpi/lab/tool.h"

struct copies {
    char *private_copy, *public_copy, *agreed;
    size_t size;
    struct copies *next;
};

enum { STRETCH = 4096 };

/* Writes no byte that has not changed, since others may be updating those. */
static void carry_changes(char *to, const char *from, char *agreed, size_t size)
{
    for (size_t start = 0; start < size; start += STRETCH) {
        const size_t end = size - start < STRETCH ? size : start + STRETCH;
        if (memcmp(from + start, agreed + start, end - start) == 0)
            continue;
        for (size_t i = start; i < end; i++)
            if (from[i] != agreed[i])
                to[i] = agreed[i] = from[i];
    }
}

static void publish(const struct copies *copies)
{
    carry_changes(copies->public_copy, copies->private_copy, copies->agreed, copies->size);
}

static void absorb(const struct copies *copies)
{
    carry_changes(copies->private_copy, copies->public_copy, copies->agreed, copies->size);
}

void *copies_add(struct window *win, void *base, size_t size)
{
    struct copies *copies = runtime_alloc(1, sizeof *copies);
    *copies = (struct copies){base, runtime_realloc(NULL, size, 1), runtime_realloc(NULL, size, 1), size,
                              win->lab->copies};
    memcpy(copies->agreed, base, size);
    memcpy(copies->public_copy, copies->agreed, size);
    win->lab->copies = copies;
    return copies->public_copy;
}

void copies_remove(struct window *win, void *base)
{
    struct copies **place = &win->lab->copies;
    while ((*place)->private_copy != base)
        place = &(*place)->next;
    struct copies *copies = *place;
    *place = copies->next;
    absorb(copies);
    free(copies->public_copy);
    free(copies->agreed);
    free(copies);
}

static bool start(void)
{
    return setting_number(SETTING_SEPARATE, 1);
}

/* The standard defines a shared window's loads and stores only in the unified model. */
static void window_opening(struct window *win)
{
    if (win->flavor != MPI_WIN_FLAVOR_SHARED)
        win->model = MPI_WIN_SEPARATE;
}

/* The calls at which, at the latest, the standard has each copy brought up to date. */
static void before_sync(struct rma_sync *sync)
{
    const enum rma_sync_kind kind = sync->kind;
    if (kind == SYNC_POST || kind == SYNC_FENCE || kind == SYNC_UNLOCK || kind == SYNC_MEMORY)
        for (const struct copies *copies = sync->win->lab->copies; copies; copies = copies->next)
            publish(copies);
}

static void after_sync(const struct rma_sync *sync)
{
    const enum rma_sync_kind kind = sync->kind;
    if (kind == SYNC_WAIT || kind == SYNC_FENCE || kind == SYNC_LOCK || kind == SYNC_MEMORY)
        for (const struct copies *copies = sync->win->lab->copies; copies; copies = copies->next)
            absorb(copies);
}

const struct lab_tool copies_tool = {
    .start = start, .window_opening = window_opening, .before_sync = before_sync, .after_sync = after_sync};
