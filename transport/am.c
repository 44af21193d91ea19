/* Routes active messages to a ring or a packet, and keeps the tasks that wait for room. */
#include "transport/am.h"

#include "transport/batch.h"
#include "transport/fabric/fabric.h"
#include "transport/node/node.h"

struct queue {
    struct am_task *first, *last;
    bool running; /* a step is sending, so am_begin lets it through */
    int next_waiting;
};

struct copied_message {
    struct am_task task;
    unsigned kind;
    size_t size;
    char bytes[];
};

static am_handler *handlers[AM_KINDS];
static struct queue *queues;
static int waiting; /* the first peer whose queue has tasks, plus 1; not a pointer, since the table moves */
static struct am_service *services;
static uint64_t messages_begun;
static struct {
    unsigned kind;
    size_t size;
} begun;

void am_register(unsigned kind, am_handler *handler)
{
    handlers[kind] = handler;
}

void am_wake(int peer)
{
    if (node_peer_of(peer))
        node_want_handlers(node_peer_of(peer), 0);
    else
        fabric_expect_answer(peer);
    node_start_timer();
}

void am_wake_later(int peer)
{
    struct node_peer *local = node_peer_of(peer);
    if (local && !local->wake_gap) {
        node_want_handlers(local, runtime_now() + WAKE_GRACE_NS);
        node_start_timer();
    }
}

void *am_begin(int peer, unsigned kind, size_t size)
{
    if (UNLIKELY(waiting) && queues[peer].first && !queues[peer].running)
        return NULL;
    struct node_peer *local = node_peer_of(peer);
    if (local && UNLIKELY(size >= local->warm_below))
        node_warm(local, size);
    void *room = local ? ring_reserve(&local->sender, size) : batch_append(peer, kind, size);
    if (UNLIKELY(!room) && local && !local->wake_gap)
        node_want_handlers(local, 0);
    begun.kind = kind;
    begun.size = size;
    messages_begun += room != NULL;
    return room;
}

void am_fill_long(int peer, void *room, const void *data, size_t size)
{
    if (node_peer_of(peer))
        node_copy_for_reader(&node_peer_of(peer)->filling, room, data, size);
    else
        node_copy(room, data, size);
}

void am_commit(int peer)
{
    struct node_peer *local = node_peer_of(peer);
    if (!local)
        return;
    ring_publish(&local->sender, local->alias, begun.kind, begun.size);
    const uint64_t polls = atomic_load_explicit(&node_self->polls, memory_order_relaxed);
    ring_prepare(&local->sender, begun.size, polls == local->sent_at);
    local->sent_at = polls;
    /* No fence comes between: should that miss a rank falling asleep, its time limit wakes it. */
    node_bell_ring(&local->mailbox->waiters);
}

bool am_push(int peer)
{
    return node_peer_of(peer) || batch_push(peer);
}

static void join(char *to, const void *head, size_t head_size, const void *body, size_t body_size)
{
    if (head_size)
        memcpy(to, head, head_size);
    if (body_size)
        memcpy(to + head_size, body, body_size);
}

static bool send_copy(struct am_task *task, int peer)
{
    struct copied_message *copy = (struct copied_message *)task;
    void *room = am_begin(peer, copy->kind, copy->size);
    if (!room)
        return false;
    memcpy(room, copy->bytes, copy->size);
    am_commit(peer);
    free(copy);
    return true;
}

void am_send(int peer, unsigned kind, const void *head, size_t head_size, const void *body, size_t body_size)
{
    const size_t size = head_size + body_size;
    char *room = am_begin(peer, kind, size);
    if (LIKELY(room)) {
        join(room, head, head_size, body, body_size);
        am_commit(peer);
        return;
    }
    struct copied_message *copy = runtime_alloc(1, sizeof *copy + size);
    *copy = (struct copied_message){{.step = send_copy}, kind, size};
    join(copy->bytes, head, head_size, body, body_size);
    am_defer(peer, &copy->task);
}

/* The running task is off the queue, since its step may free it or defer others. */
static void run_tasks(struct queue *queue)
{
    const int peer = (int)(queue - queues);
    queue->running = true;
    for (struct am_task *task; (task = queue->first);) {
        queue->first = task->next;
        if (task->step(task, peer))
            continue;
        task->next = queue->first;
        if (!task->next)
            queue->last = task;
        queue->first = task;
        break;
    }
    queue->running = false;
    am_push(peer);
}

void am_defer(int peer, struct am_task *task)
{
    struct queue *queue = &queues[peer];
    const bool first = !queue->first;
    task->next = NULL;
    *(first ? &queue->first : &queue->last->next) = task;
    queue->last = task;
    if (!first || queue->running)
        return;
    run_tasks(queue);
    if (queue->first) {
        queue->next_waiting = waiting;
        waiting = peer + 1;
        node_self->backlog = true;
        node_start_timer();
        if (node_peer_of(peer))
            node_peer_of(peer)->mailbox->owed = true;
    }
}

void am_defer_ahead(int peer, struct am_task *task)
{
    task->next = queues[peer].first;
    if (task->next)
        queues[peer].first = task;
    else
        am_defer(peer, task);
}

static bool run_waiting_tasks(void)
{
    const uint64_t before = messages_begun;
    for (int *place = &waiting; *place;) {
        struct queue *queue = &queues[*place - 1];
        run_tasks(queue);
        while (&queues[*place - 1] != queue) /* a step put another queue at the front */
            place = &queues[*place - 1].next_waiting;
        if (queue->first)
            place = &queue->next_waiting;
        else
            *place = queue->next_waiting;
    }
    if (!waiting)
        node_self->backlog = false;
    return messages_begun != before;
}

bool am_poll(void)
{
    bool happened = node_poll(handlers);
    if (UNLIKELY(waiting))
        happened |= run_waiting_tasks();
    if (fabric_traits.open)
        happened |= batch_poll();
    for (struct am_service *service = services, *next; UNLIKELY(service); service = next) {
        next = service->next;
        happened |= service->poll();
    }
    if (happened)
        node_bell_ring(&node_self->waiters);
    return happened;
}

bool am_is_idle(void)
{
    return !waiting && batch_is_idle();
}

bool am_has_tasks(int peer)
{
    return queues[peer].first;
}

uint64_t am_mark(int peer)
{
    struct node_peer *local = node_peer_of(peer);
    am_wake(peer);
    return local ? local->sender.last : batch_mark(peer);
}

bool am_reached(int peer, uint64_t mark)
{
    struct node_peer *local = node_peer_of(peer);
    return local ? ring_reached(&local->sender, mark) : batch_reached(peer, mark);
}

void am_add_service(struct am_service *service)
{
    service->next = services;
    services = service;
    node_start_timer();
}

void am_remove_service(struct am_service *service)
{
    struct am_service **place = &services;
    while (*place != service)
        place = &(*place)->next;
    *place = service->next;
}

bool am_has_services(void)
{
    return services;
}

void am_start(void)
{
    peer_table_open(&queues, sizeof *queues);
    batch_start(handlers);
}

void am_finish(void)
{
    batch_finish();
    peer_table_close(&queues);
    waiting = 0;
}
