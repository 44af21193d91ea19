/* The one table from handles to objects. A handle is a slot number (low 32 bits) and the slot's generation,
 * so a freed, foreign or wild handle is refused, never followed. Predefined handles are slots below 4096. */
#ifndef ORIEL_HANDLE_H
#define ORIEL_HANDLE_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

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
};

struct handle_slot {
    _Atomic uint64_t tag; /* generation << 32 | kind */
    union {
        void *object;
        uint32_t next_free;
    };
};

struct handle_table {
    _Atomic uint32_t capacity;
    struct handle_slot *_Atomic slots;
};

extern struct handle_table handle_table __attribute__((visibility("hidden")));

/* NULL unless the handle is live and of that kind. Needs no lock: the acquire loads pair with the release
 * stores that publish a grown table and a filled slot. */
static inline void *handle_lookup(const void *handle, enum handle_kind kind)
{
    const uint32_t index = (uint32_t)(uintptr_t)handle;
    if (index >= atomic_load_explicit(&handle_table.capacity, memory_order_acquire))
        return NULL;
    struct handle_slot *slot = atomic_load_explicit(&handle_table.slots, memory_order_acquire) + index;
    const uint64_t tag = (uintptr_t)handle - index + kind;
    return atomic_load_explicit(&slot->tag, memory_order_acquire) == tag ? slot->object : NULL;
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

#endif
