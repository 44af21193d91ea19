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

union handle_content {
    void *object;
    uint32_t next_free;
};

/* The table's two columns lie apart, so that a slot's number needs no scaling before its load. A tag is the
 * handle plus its kind, so that one comparison checks slot, generation and kind. */
extern uint64_t *_Atomic handle_tags HIDDEN;
extern union handle_content *_Atomic handle_contents HIDDEN;
/* Its capacity, a power of two, less one. */
extern _Atomic size_t handle_mask HIDDEN;

/* NULL unless the handle is live and of that kind. Needs no lock: a live handle's slot does not change, and
 * grown columns are published before their mask. A window's handle is compared and not masked, since a series
 * of puts waits for each step from it to the address. */
static inline void *handle_lookup(const void *handle, enum handle_kind kind)
{
    const size_t mask = atomic_load_explicit(&handle_mask, memory_order_acquire);
    const size_t slot = kind == HANDLE_WIN ? (uintptr_t)handle : (uintptr_t)handle & mask;
    if (UNLIKELY(slot > mask) ||
        UNLIKELY(atomic_load_explicit(&handle_tags, memory_order_acquire)[slot] != (uintptr_t)handle + kind))
        return NULL;
    void *object = atomic_load_explicit(&handle_contents, memory_order_acquire)[slot].object;
    if (!object)
        __builtin_unreachable();
    return object;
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
