/* Makes a target on its first use, and reads the mail that others leave in our control words. */
#include "mpi/rma/window.h"

struct rma_target window_unused_target;

static void set_short_limit(struct rma_target *target)
{
    const size_t size = target->link.card.memory.span.size;
    const bool open = target->base && size && !hooks && !counters.mapped_users;
    atomic_store_explicit(&target->short_limit, open ? (size - 1) / target->unit + 1 : 0,
                          memory_order_relaxed);
}

void window_review_short_paths(struct window *win)
{
    pthread_mutex_lock(&win->set.mutex);
    for (struct link *link = win->set.opened; link; link = link->next_opened) {
        set_short_limit((struct rma_target *)link);
        ((struct rma_target *)link)->open_limit = 0;
    }
    pthread_mutex_unlock(&win->set.mutex);
}

static void fill_target(struct link *link)
{
    struct rma_target *target = (struct rma_target *)link;
    const struct window *win = window_of(link->set);
    const size_t size = link->card.memory.span.size;
    target->unit = link->card.unit;
    target->base = link->card.memory.mapped;
    if (win->shared.segment) /* an empty part has an address too, between its neighbours */
        target->base = (char *)win->base + (link->card.offset - win->shared_offset);
    target->end = (uintptr_t)target->base + size;
    set_short_limit(target);
    target->gate = link_gate(link);
    target->lock_word = hooks ? NULL : link_word(link, WORD_LOCK);
}

struct rma_target *window_make_target(struct window *win, int rank)
{
    return (struct rma_target *)link_open(&win->set, rank, group_world_rank(win->group, rank),
                                          sizeof(struct rma_target), fill_target);
}

/* The word only rises, and its fields carry into each other. Its difference from what has been taken does
 * not, as long as no other thread takes anything between the two loads. */
bool window_take_mail(struct window *win, int about, enum mail_field field)
{
    _Atomic uint64_t *taken = &window_target(win, about)->mail_taken;
    const uint64_t one = UINT64_C(1) << MAIL_FIELD_BITS * field;
    uint64_t before = *taken;
    do {
        const uint64_t news = window_word(win, win->first_mail_word + (size_t)about) - before;
        if (news / one % (1 << MAIL_FIELD_BITS) == 0)
            return false;
    } while (!atomic_compare_exchange_strong(taken, &before, before + one));
    return true;
}
