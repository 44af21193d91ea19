/* The one table from handles to objects. A handle is a slot number (low 32 bits) and the slot's generation,
 * so a freed, foreign or wild handle is refused, never followed. Predefined handles are the first slots.
 *
 * A window's generation stays 0, so that Fortran's integer is the handle and a put pays nothing to convert
 * it. Instead its slot rests until WINDOW_HANDLES_RESTING more windows have been freed. */
#pragma once

#include "transport/machine.h"

enum handle_kind {
    HANDLE_FREE,
    HANDLE_COMM,
    HANDLE_GROUP,
    HANDLE_WIN,
    HANDLE_FILE,
    HANDLE_SESSION,
    HANDLE_MESSAGE,
    HANDLE_INFO,
    HANDLE_ERRHANDLER,
    HANDLE_REQUEST,
    HANDLE_DATATYPE,
    HANDLE_OP,
    HANDLE_KEYVAL,
    HANDLE_PVAR_SESSION,
    HANDLE_PVAR,
    HANDLE_KINDS,
};

enum { HANDLE_FIRST_USER_SLOT = 4098 }; /* after the ABI's range, MPI_LB and MPI_UB */

struct handle_slot {
    uint64_t tag; /* the handle plus its kind, so that one comparison checks slot, generation and kind */
    union {
        void *object;
        uint32_t next_free;
    };
};

struct handle_table {
    struct handle_table *outgrown;
    struct handle_slot slots[];
};

extern struct handle_table *_Atomic handle_table HIDDEN;
/* Its capacity, a power of two, less one. It lies outside the table, so that the two loads can overlap. */
extern _Atomic size_t handle_mask HIDDEN;

/* NULL unless the handle is live and of that kind. Needs no lock: a live handle's slot does not change, and
 * a grown table is published before its mask. */
static inline void *handle_lookup(const void *handle, enum handle_kind kind)
{
    const size_t mask = atomic_load_explicit(&handle_mask, memory_order_acquire);
    const struct handle_table *table = atomic_load_explicit(&handle_table, memory_order_acquire);
    const struct handle_slot *slot = &table->slots[(uintptr_t)handle & mask];
    if (__builtin_expect(slot->tag != (uintptr_t)handle + kind, 0))
        return NULL;
    if (!slot->object)
        __builtin_unreachable();
    return slot->object;
}

/* These need the progress lock, or a constructor's solitude. */
void *handle_create(enum handle_kind kind, void *object);
void handle_define(const void *predefined, enum handle_kind kind, void *object);
void handle_destroy(const void *handle);

static inline int handle_to_int(const void *handle)
{
    return (int)(uint32_t)(uintptr_t)handle;
}

/* The handle that the slot holds now. */
void *handle_from_int(int value);
