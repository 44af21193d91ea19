/* The links' active messages. One names memory, a window or a flight by its address at the receiver: the
 * origin has made every check. */
#pragma once

#include "transport/am.h"
#include "transport/link/state.h"

enum {
    WIRE_STORE = AM_RMA_FIRST, /* an address and its bytes: a put that nothing can hold */
    WIRE_ENTRY,                /* a wire_entry and its operand, handled in order or held */
    WIRE_CONTROL,              /* a wire_control, which is never held */
    WIRE_ANSWER,               /* a flight and what it fetches */
    WIRE_SHARE,                /* neighbour.c */
    WIRE_HANDOVER,             /* handover.c */
    WIRE_LOCATE,               /* dynamic.c, like the rest */
    WIRE_LOCATED,
    WIRE_DETACHED,
    WIRE_FAULT,
};

/* Actions that move no data. */
enum {
    WIRE_ASK = LINK_ACTIONS, /* only wants its answer */
    WIRE_SIGNAL,             /* adds the stride to the control word at the address */
    WIRE_CALL,               /* gives the address to the floor above */
};

/* A compare-and-swap has what it expects after its operand. */
struct wire_entry {
    uint64_t control, address;
    int64_t stride;
    uint64_t flight; /* 0 wants no answer */
    uint16_t length, count, origin;
    uint8_t action, type;
};

struct wire_control {
    uint64_t address, action, operand, expected, flight;
};

enum { WIRE_PART_BYTES = (AM_MOST - sizeof(struct wire_entry)) / CACHE_LINE * CACHE_LINE };
