/* A queue of messages in shared memory, with many senders and one receiver.
 *
 * A message takes one cell, a cache line that holds it whole if it is small; a larger one also takes the next
 * lines of the bulk area. The receiver polls the next cell and writes neither, so a small message moves one
 * line. */
#pragma once

#include "transport/message.h"

/* The bulk area is so long that most of its lines have left the receiver's own cache when they are written
 * again. The sender need not win them back then. */
enum { RING_CELLS = 512, RING_LINES = 16384, RING_LINE_BITS = 24, RING_APART = 2 * CACHE_LINE };
/* Up to the first size the receiver polls the next lines of the bulk area too. Up to the second, they are
 * fetched ahead. Beyond that, the C library copies whole lines without reading what they held. */
enum { RING_WATCHED_BYTES = 5 * CACHE_LINE, RING_AHEAD_BYTES = 33 * CACHE_LINE };

struct ring_cell {
    _Atomic uint16_t lap; /* written last, and tells this lap's message from the last one's */
    uint16_t size;
    uint32_t kind : 8, sender : 24; /* the sender's number among the receiver's peers */
    _Alignas(8) char message[AM_INLINE];
};

/* A position is cells << RING_LINE_BITS | lines of bulk, each counted from the start, and each wrapping
 * alone. */
struct ring {
    _Alignas(RING_APART) _Atomic uint64_t tail;
    _Alignas(RING_APART) _Atomic uint64_t head;
    _Alignas(RING_APART) struct ring_cell cells[RING_CELLS];
    char bulk[RING_LINES][CACHE_LINE];
};

/* One sender's private view. */
struct ring_sender {
    struct ring *ring;
    uint64_t head; /* as last read */
    uint64_t last; /* the position after our last message */
};

static inline uint64_t ring_cells(uint64_t position)
{
    return position >> RING_LINE_BITS;
}

static inline uint16_t ring_lap(uint64_t position)
{
    return (uint16_t)(ring_cells(position) / RING_CELLS + 1);
}

/* The position after a message of that size, and where its bytes are. */
static inline uint64_t ring_advance(struct ring *ring, uint64_t position, size_t size, char **message)
{
    const uint64_t line_mask = (UINT64_C(1) << RING_LINE_BITS) - 1;
    if (size <= AM_INLINE) {
        *message = ring->cells[ring_cells(position) % RING_CELLS].message;
        return position + line_mask + 1;
    }
    const uint64_t needed = (size + CACHE_LINE - 1) / CACHE_LINE;
    uint64_t line = position & line_mask;
    if (line % RING_LINES + needed > RING_LINES)
        line += RING_LINES - line % RING_LINES;
    *message = ring->bulk[line % RING_LINES];
    return (position | line_mask) + 1 + ((line + needed) & line_mask);
}

static inline bool ring_fits(uint64_t head, uint64_t tail)
{
    const uint64_t line_mask = (UINT64_C(1) << RING_LINE_BITS) - 1;
    return ring_cells((tail | line_mask) - (head | line_mask)) <= RING_CELLS &&
           ((tail - head) & line_mask) <= RING_LINES;
}

/* Has the receiver finished with all before that position? Acquire: its handlers' stores are then visible,
 * and its loads from the cells are over. */
static inline bool ring_reached(struct ring_sender *sender, uint64_t position)
{
    if ((int64_t)(sender->head - position) < 0)
        sender->head = atomic_load_explicit(&sender->ring->head, memory_order_acquire);
    return (int64_t)(sender->head - position) >= 0;
}

/* Room for a message, or NULL. */
static inline char *ring_reserve(struct ring_sender *sender, size_t size)
{
    struct ring *ring = sender->ring;
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed), next;
    char *message;
    do {
        next = ring_advance(ring, tail, size, &message);
        if (UNLIKELY(!ring_fits(sender->head, next))) {
            sender->head = atomic_load_explicit(&ring->head, memory_order_acquire);
            if (!ring_fits(sender->head, next))
                return NULL;
        }
    } while (!atomic_compare_exchange_weak_explicit(&ring->tail, &tail, next, memory_order_relaxed,
                                                    memory_order_relaxed));
    sender->last = next;
    return message;
}

/* Release: the message is whole before the receiver sees the lap. */
static inline void ring_publish(const struct ring_sender *sender, unsigned from, unsigned kind, size_t size)
{
    const uint64_t position = sender->last - (UINT64_C(1) << RING_LINE_BITS);
    struct ring_cell *cell = &sender->ring->cells[ring_cells(position) % RING_CELLS];
    cell->sender = from & 0xffffff;
    cell->kind = kind & 0xff;
    cell->size = (uint16_t)size;
    atomic_store_explicit(&cell->lap, ring_lap(position), memory_order_release);
}

static inline void ring_claim_line(const void *line)
{
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*(const char *)line)); /* the builtin needs a compiler flag for this */
#else
    __builtin_prefetch(line, 1);
#endif
}

/* After a message of that size, takes the lines of those to come from the receiver's cache now, or else the
 * next locked instruction would wait for each in turn. The cell is far enough ahead that the receiver is not
 * polling it. In a dialogue the receiver has time to take back the cells and the lines that it watches. */
static inline void ring_prepare(const struct ring_sender *sender, size_t size, bool in_mid_stream)
{
    enum { CELLS_AHEAD = 3, STREAM_BYTES_AHEAD = 8 * CACHE_LINE };
    if (size > RING_AHEAD_BYTES)
        return;
    size_t bytes = size > RING_WATCHED_BYTES ? size : 0;
    if (in_mid_stream) {
        ring_claim_line(&sender->ring->cells[(ring_cells(sender->last) + CELLS_AHEAD) % RING_CELLS]);
        bytes = size > AM_INLINE ? smaller(size, STREAM_BYTES_AHEAD) : 0;
    }
    for (size_t line = 0; line * CACHE_LINE < bytes; line++)
        ring_claim_line(sender->ring->bulk[(sender->last + line) % RING_LINES]);
}

/* The message at the receiver's position, or NULL. */
static inline const struct ring_cell *ring_peek(const struct ring *ring, uint64_t position)
{
    const struct ring_cell *cell = &ring->cells[ring_cells(position) % RING_CELLS];
    return atomic_load_explicit(&cell->lap, memory_order_acquire) == ring_lap(position) ? cell : NULL;
}

static inline void ring_release(struct ring *ring, uint64_t position)
{
    atomic_store_explicit(&ring->head, position, memory_order_release);
}
