/* MPI_Win_attach and MPI_Win_detach. */

#include "mpi/rma/making.h"

/* Any number of empty regions may start at one address, also inside another region. */
struct empty_attachment {
    struct span span;
    size_t count;
};

static int check_dynamic(MPI_Win handle, struct window **win)
{
    TRY(window_check(handle, win));
    if ((*win)->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return error_set(MPI_ERR_RMA_FLAVOR, "the window was not made by MPI_Win_create_dynamic");
    return MPI_SUCCESS;
}

static void attach_empty(struct window *win, const void *base)
{
    struct empty_attachment *empty = (void *)span_holding(&win->empty_attachments, (uintptr_t)base, 1);
    if (!empty) {
        empty = runtime_alloc(1, sizeof *empty);
        empty->span = (struct span){(uintptr_t)base, 1};
        span_insert(&win->empty_attachments, &empty->span);
    }
    empty->count++;
}

API_BODY(Win_attach, ON_WIN(handle), (MPI_Win handle, void *base, MPI_Aint size), (handle, base, size))
{
    struct window *win = REQUIRE_OBJECT(struct window, check_dynamic, handle);
    if (size < 0)
        return error_set(MPI_ERR_SIZE, "the size is %" PRIdPTR ", below 0", size);
    if (size == 0) {
        attach_empty(win, base);
        return MPI_SUCCESS;
    }
    if (!base || (uintptr_t)base + (size_t)size < (uintptr_t)base)
        return error_set(MPI_ERR_RMA_ATTACH, "%" PRIdPTR " bytes at %p are not memory", size, base);
    if (span_overlapping(&win->set.attachments, (uintptr_t)base, (size_t)size))
        return error_set(MPI_ERR_RMA_ATTACH,
                         "%" PRIdPTR " bytes at %p overlap memory that is attached already", size, base);
    link_attach(&win->set, base, memory_to_expose(win, base, (size_t)size), (size_t)size);
    return MPI_SUCCESS;
}

static void withdraw(struct window *win, const struct span *attachment,
                     void (*end)(struct link_set *, const struct span *))
{
    const struct span span = *attachment;
    end(&win->set, attachment);
    HOOK(memory_withdrawn, win, (void *)span.start, span.size);
}

static void drop_empty(struct window *win, struct empty_attachment *empty)
{
    span_remove(&win->empty_attachments, &empty->span);
    free(empty);
}

API_BODY(Win_detach, ON_WIN(handle), (MPI_Win handle, const void *base), (handle, base))
{
    struct window *win = REQUIRE_OBJECT(struct window, check_dynamic, handle);
    /* An empty one goes first: what stays reachable for longer harms no valid program. */
    struct empty_attachment *empty = (void *)span_holding(&win->empty_attachments, (uintptr_t)base, 1);
    if (empty) {
        if (--empty->count == 0)
            drop_empty(win, empty);
        return MPI_SUCCESS;
    }
    const struct span *attachment = span_overlapping(&win->set.attachments, (uintptr_t)base, 1);
    if (!attachment || attachment->start != (uintptr_t)base)
        return error_set(MPI_ERR_RMA_ATTACH, "no attached region starts at %p", base);
    withdraw(win, attachment, link_detach);
    return MPI_SUCCESS;
}

void dynamic_detach_all(struct window *win)
{
    for (const struct span *attachment; (attachment = span_any(&win->set.attachments));)
        withdraw(win, attachment, link_drop_attachment);
    for (struct span *span; (span = span_any(&win->empty_attachments));)
        drop_empty(win, (struct empty_attachment *)span);
}
