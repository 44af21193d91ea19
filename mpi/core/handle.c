/* Gives out and takes back the slots of the handle table. */
#include "mpi/core/handle.h"

#include <string.h>

#include "runtime/runtime.h"

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a handle holds a slot and a generation");

enum { FIRST_USER_SLOT = 4096, FIRST_CAPACITY = 8192, GENERATION_SHIFT = 32 };

static struct handle_slot first_slots[FIRST_CAPACITY];
struct handle_table handle_table = {FIRST_CAPACITY, first_slots};
static uint32_t never_used = FIRST_USER_SLOT, first_free;

/* A lookup without the lock may still be reading an outgrown table, so each is kept: slot 0, which no handle
 * names, points to the one before. */
static void grow(void)
{
    const uint32_t capacity = handle_table.capacity;
    if (capacity > INT32_MAX / 2)
        runtime_fatal("more than %u handles are in use", capacity);
    struct handle_slot *slots = runtime_alloc(2 * (size_t)capacity, sizeof *slots);
    memcpy(slots, handle_table.slots, capacity * sizeof *slots);
    slots[0].object = handle_table.slots;
    handle_table.slots = slots;
    handle_table.capacity = 2 * capacity;
}

static void *handle_of(uint32_t index)
{
    const uint64_t tag = atomic_load_explicit(&handle_table.slots[index].tag, memory_order_relaxed);
    return (void *)(uintptr_t)(tag >> GENERATION_SHIFT << GENERATION_SHIFT | index);
}

void handle_define(const void *predefined, enum handle_kind kind, void *object)
{
    const uint32_t index = (uint32_t)(uintptr_t)predefined;
    struct handle_slot *slot = &handle_table.slots[index];
    slot->object = object;
    atomic_store_explicit(&slot->tag, (uintptr_t)predefined - index + kind, memory_order_release);
}

void *handle_create(enum handle_kind kind, void *object)
{
    uint32_t index = first_free;
    if (index) {
        first_free = handle_table.slots[index].next_free;
    } else {
        if (never_used == handle_table.capacity)
            grow();
        index = never_used++;
    }
    void *handle = handle_of(index);
    handle_define(handle, kind, object);
    return handle;
}

void handle_destroy(const void *handle)
{
    const uint32_t index = (uint32_t)(uintptr_t)handle;
    struct handle_slot *slot = &handle_table.slots[index];
    if (index < FIRST_USER_SLOT) {
        atomic_store_explicit(&slot->tag, HANDLE_FREE, memory_order_release);
        return;
    }
    const uint64_t next_generation = (uintptr_t)handle - index + (UINT64_C(1) << GENERATION_SHIFT);
    atomic_store_explicit(&slot->tag, next_generation + HANDLE_FREE, memory_order_release);
    slot->next_free = first_free;
    first_free = index;
}

void *handle_from_int(int value)
{
    const uint32_t index = (uint32_t)value;
    return index < handle_table.capacity ? handle_of(index) : NULL;
}
