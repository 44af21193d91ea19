/* Active messages: bytes that run a handler at a peer, in the order sent to that peer, whatever their kind.
 * This process is one of its own peers. Everything here needs the progress lock, and nothing waits. */
#pragma once

#include "transport/message.h"
#include "transport/node/copy.h"

/* Before transport_start. */
void am_register(unsigned kind, am_handler *handler);
/* Defines the handler of a kind, which is registered when the library is loaded. Its body follows, and sees
 * `peer`, the message by the pointer that is declared here, and its `size`. */
#define AM_HANDLER(kind, message)                                             \
    static ALWAYS_INLINED void handle_##kind(int peer, message, size_t size); \
    static void on_##kind(int peer, const void *bytes, size_t size)           \
    {                                                                         \
        handle_##kind(peer, bytes, size);                                     \
    }                                                                         \
    __attribute__((constructor)) static void register_##kind(void)            \
    {                                                                         \
        am_register(kind, on_##kind);                                         \
    }                                                                         \
    static ALWAYS_INLINED void handle_##kind(int peer UNUSED, message, size_t size UNUSED)

/* Room to build a message in place, or NULL if there is none now: retry with progress, or defer a task.
 * am_commit must follow, with no other call of this floor between. */
void *am_begin(int peer, unsigned kind, size_t size);
void am_commit(int peer);

void am_fill_long(int peer, void *room, const void *data, size_t size);

/* Copies the program's data into that room. */
static inline void am_fill(int peer, void *room, const void *data, size_t size)
{
    if (UNLIKELY(size >= RING_TRIAL_BYTES))
        am_fill_long(peer, room, data, size);
    else
        node_copy(room, data, size);
}

/* Always succeeds: what finds no room is copied, and goes later. For small messages whose number something
 * else bounds, such as replies. */
void am_send(int peer, unsigned kind, const void *head, size_t head_size, const void *body, size_t body_size);
/* Between nodes, messages gather in a packet that leaves when it is full, at the next poll, or on this call,
 * which is false if the fabric has no room for it yet. */
bool am_push(int peer);

/* Whoever sends what must be handled sees to that. After this call it is, even if both ranks stay away from
 * MPI: our own helper sends it, and the peer's is woken. The second form gives the peer some time first. */
void am_wake(int peer);
void am_wake_later(int peer);

/* Work that sends to one peer as room appears. Tasks run in order, and am_begin gives room to no one else
 * while one is queued. step is like a handler; it returns true when done, and may then free the task. */
struct am_task {
    bool (*step)(struct am_task *task, int peer);
    struct am_task *next;
};
/* Runs the first step at once if nothing is queued. */
void am_defer(int peer, struct am_task *task);
/* The same, but ahead of the queued tasks, even of one that has begun. Not from a step. */
void am_defer_ahead(int peer, struct am_task *task);
bool am_has_tasks(int peer);

/* am_reached(peer, am_mark(peer)) turns true once the peer's handlers have run for all that was committed
 * before the mark. It implies am_wake. */
uint64_t am_mark(int peer);
bool am_reached(int peer, uint64_t mark);

/* Work that goes on in the background: poll is like a handler, and runs in every poll while the service is
 * added, and from a helper's timer while the program makes none. It returns true if anything happened, and
 * may remove its own service. */
struct am_service {
    bool (*poll)(void);
    struct am_service *next;
};
void am_add_service(struct am_service *service);
void am_remove_service(struct am_service *service);

/* ---- For the rest of this floor. */

void am_start(void);
void am_finish(void);
/* Runs handlers, tasks and services. True if anything happened. */
bool am_poll(void);
/* No task is queued and no packet is waiting to leave. */
bool am_is_idle(void);
bool am_has_services(void);
