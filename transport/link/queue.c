/* Runs the queues of all links, as a service of the progress loop. */
#include "transport/link/queue.h"

#include "transport/link/kinds.h"

static struct link *active;

/* What is locally complete is a message, an atomic or a copied write. Verbs orders the last two before an
 * atomic, but an unregistered word takes a message. */
static bool send_control(struct link_flight *flight)
{
    const bool in_order = fabric_traits.writes_in_order && flight->home->card.control.registered;
    const enum link_level passable = in_order ? LINK_LOCALLY : LINK_DELIVERED;
    if (flight->level == LINK_REMOTELY && !(message_confirm(flight->link, LINK_DELIVERED, flight->serial) &&
                                            flights_have_landed(flight->link, passable, flight->serial)))
        return false;
    return flight->link->stream ? message_send_control(flight) : adapter_send_control(flight);
}

/* True if anything went. */
static bool advance(struct link *link)
{
    const uint64_t before = link->serial + link->tasks_done;
    bool sent = false;
    for (struct link_flight *flight; (flight = STAILQ_FIRST(&link->unsent)); sent = true) {
        STAILQ_REMOVE_HEAD(&link->unsent, next);
        if (!send_control(flight)) {
            STAILQ_INSERT_HEAD(&link->unsent, flight, next);
            break;
        }
    }
    for (struct link_task *task; !link->paused && (task = STAILQ_FIRST(&link->tasks)); link->tasks_done++) {
        STAILQ_REMOVE_HEAD(&link->tasks, next); /* its last step may free it */
        if (!task->step(task, link)) {
            STAILQ_INSERT_HEAD(&link->tasks, task, next);
            break;
        }
    }
    if (!link->paused && STAILQ_EMPTY(&link->tasks)) {
        if (link->confirm_when_drained)
            message_confirm(link, LINK_REMOTELY, link->serial);
        link->confirm_when_drained = false;
        atomic_store_explicit(&link->queued, false, memory_order_release);
    }
    if (link->serial + link->tasks_done == before)
        return sent;
    am_push(link->peer);
    return true;
}

static bool advance_all(void);
static struct am_service service = {.poll = advance_all};

static void deactivate(struct link **place)
{
    (*place)->active = false;
    *place = (*place)->next_active;
    if (!active)
        am_remove_service(&service);
}

static bool advance_all(void)
{
    bool happened = false;
    for (struct link **place = &active, *link; (link = *place);) {
        happened |= advance(link);
        if (STAILQ_EMPTY(&link->unsent) && (link->paused || STAILQ_EMPTY(&link->tasks)))
            deactivate(place);
        else
            place = &link->next_active;
    }
    return happened;
}

static void activate(struct link *link)
{
    if (link->active)
        return;
    if (!active)
        am_add_service(&service);
    link->active = true;
    link->next_active = active;
    active = link;
}

void queue_forget(struct link *link)
{
    INVARIANT(STAILQ_EMPTY(&link->unsent) && STAILQ_EMPTY(&link->tasks));
    for (struct link **place = &active; link->active; place = &(*place)->next_active)
        if (*place == link) {
            deactivate(place);
            return;
        }
}

void link_enqueue(struct link *link, struct link_task *task)
{
    STAILQ_INSERT_TAIL(&link->tasks, task, next);
    link->tasks_queued++;
    atomic_store_explicit(&link->queued, true, memory_order_relaxed);
    flight_note_busy(link);
    if (!link->paused)
        activate(link);
}

void link_pause(struct link *link)
{
    link->paused = true;
    atomic_store_explicit(&link->queued, true, memory_order_relaxed);
    flight_note_busy(link);
}

void link_unpause(struct link *link)
{
    link->paused = false;
    advance(link);
    if (!STAILQ_EMPTY(&link->tasks))
        activate(link);
}

void queue_control(struct link_flight *flight)
{
    struct link *link = flight->link;
    if (STAILQ_EMPTY(&link->unsent) && send_control(flight))
        return;
    STAILQ_INSERT_TAIL(&link->unsent, flight, next);
    activate(link);
}
