/* Active messages: bytes that run a handler at a peer, in the order sent to that peer, whatever their kind.
 * A peer is a world rank, this one included. Everything here needs the progress lock, and nothing here waits.
 */
#ifndef ORIEL_TRANSPORT_H
#define ORIEL_TRANSPORT_H

#include <stddef.h>

#include "transport/progress.h"

enum am_kind {
    AM_P2P_FIRST = 0, /* mpi/p2p numbers its kinds from here */
    AM_RMA_FIRST = 12,
    AM_LAB_FIRST = 24,
    AM_KINDS = 40,
};

enum {
    AM_INLINE = 56,      /* within a node, a message up to this size travels in one cache line */
    AM_MOST = 16 * 1000, /* the largest message */
};

/* The message is 8-byte aligned, and valid until the handler returns. A handler may run on a helper thread:
 * it never waits, polls or runs a user's callback. It may send. */
typedef void am_handler(int peer, const void *message, size_t size);

/* Collective over the job. Handlers are registered before the start. */
void am_register(unsigned kind, am_handler *handler);
void transport_start(void);
/* Delivers what is unsent, waits for all ranks and closes. */
void transport_finish(void);

bool transport_has_started(void);
bool transport_is_local(int peer);
/* A guess, for choosing who does some work: has a peer of this node polled since we last asked? */
bool transport_is_polling(int peer);

/* Room to build a message in place, or NULL if there is none now: retry with progress, or defer a task.
 * am_commit must follow, with no other call of this floor between. */
void *am_begin(int peer, unsigned kind, size_t size);
void am_commit(int peer);
/* Always succeeds: what finds no room is copied, and goes later. For small messages whose number something
 * else bounds, such as replies. */
void am_send(int peer, unsigned kind, const void *head, size_t head_size, const void *body, size_t body_size);
/* Between nodes, messages gather in a packet that leaves when it is full, at the next poll, or on this call.
 */
void am_push(int peer);

/* Work that sends to one peer as room appears. Tasks run in order, and am_begin gives room to no one else
 * while one is queued. step is like a handler; it returns true when it is done, and may then free the task.
 */
struct am_task {
    bool (*step)(struct am_task *task, int peer);
    struct am_task *next;
};
/* Runs the first step at once if nothing is queued. */
void am_defer(int peer, struct am_task *task);

/* am_reached(peer, am_mark(peer)) turns true once the peer's handlers have run for all that was committed or
 * sent before the mark. am_mark waits for queued tasks, so it is not for handlers. */
uint64_t am_mark(int peer);
bool am_reached(int peer, uint64_t mark);
/* We will wait for that peer's handlers, so its helper is woken if it stays away from MPI. am_mark implies
 * it. */
void am_urge(int peer);
/* Ends a peer's sleep, after we changed memory that it may be waiting on. Needs no lock. */
void transport_wake(int peer);

#endif
