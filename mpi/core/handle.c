/* Gives out and takes back the slots of the handle table. */
#include "mpi/core/handle.h"

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a handle holds a slot and a generation");

enum { FIRST_CAPACITY = 8192, GENERATION_SHIFT = 32 };

/* What mpif.h adds to some predefined handles where the default INTEGER has 8 bytes. */
static const uint32_t WIDE_FORTRAN_MARK = 0xc0000000;

uint64_t *_Atomic handle_tags;
union handle_content *_Atomic handle_contents;
_Atomic size_t handle_mask;
static uint32_t never_used = HANDLE_FIRST_USER_SLOT, first_free;

/* The slots of freed windows, in the order of their freeing. */
static struct {
    uint32_t oldest, newest, count;
} resting;

/* A lookup without the lock may still be reading an outgrown table, so each is kept. */
static void grow(size_t capacity)
{
    static void *volatile tables[GENERATION_SHIFT]; /* where a leak checker finds them */
    if (capacity > (size_t)INT32_MAX + 1)
        runtime_fatal("more than %d handles are in use", INT32_MAX);
    uint64_t *tags = tables[__builtin_ctzl(capacity)] =
        runtime_alloc(capacity, sizeof *handle_tags + sizeof *handle_contents);
    if (handle_tags) {
        memcpy(tags, handle_tags, capacity / 2 * sizeof *handle_tags);
        memcpy(tags + capacity, handle_contents, capacity / 2 * sizeof *handle_contents);
    }
    /* A tag of 0 would match the handles -1, -2 and so on, which come to the last slots. */
    for (size_t index = capacity - HANDLE_KINDS; index < capacity; index++)
        tags[index] = index + HANDLE_FREE;
    handle_tags = tags;
    handle_contents = (union handle_content *)(tags + capacity);
    handle_mask = capacity - 1;
}

/* Ahead of the constructors that define the predefined handles. */
__attribute__((constructor(101))) static void make_first_table(void)
{
    grow(FIRST_CAPACITY);
}

static void *handle_of(uint32_t index)
{
    return (void *)(uintptr_t)(handle_tags[index] >> GENERATION_SHIFT << GENERATION_SHIFT | index);
}

void handle_define(const void *predefined, enum handle_kind kind, void *object)
{
    const uint32_t index = (uint32_t)(uintptr_t)predefined;
    handle_tags[index] = (uintptr_t)predefined + kind;
    handle_contents[index].object = object;
}

static inline void *occupy(uint32_t index, enum handle_kind kind, void *object)
{
    void *handle = handle_of(index);
    handle_define(handle, kind, object);
    return handle;
}

/* Apart, so that making a request saves no registers. */
static OUT_OF_LINE void *create_otherwise(enum handle_kind kind, void *object)
{
    uint32_t index;
    if (kind == HANDLE_WIN && resting.count > WINDOW_HANDLES_RESTING) {
        index = resting.oldest;
        resting.oldest = handle_contents[index].next_free;
        resting.count--;
    } else {
        if (never_used > handle_mask)
            grow(2 * (size_t)never_used);
        index = never_used++;
    }
    return occupy(index, kind, object);
}

void *handle_create(enum handle_kind kind, void *object)
{
    const uint32_t index = first_free;
    if (kind == HANDLE_WIN || !index)
        return create_otherwise(kind, object);
    first_free = handle_contents[index].next_free;
    return occupy(index, kind, object);
}

void handle_destroy(const void *handle)
{
    const uint32_t index = (uint32_t)(uintptr_t)handle;
    uint64_t *tag = &handle_tags[index];
    const bool is_window = *tag == (uintptr_t)handle + HANDLE_WIN;
    *tag = (uintptr_t)handle + HANDLE_FREE;
    if (index < HANDLE_FIRST_USER_SLOT)
        return;
    if (is_window) {
        *(resting.count++ ? &handle_contents[resting.newest].next_free : &resting.oldest) = index;
        resting.newest = index;
        return;
    }
    *tag += UINT64_C(1) << GENERATION_SHIFT;
    handle_contents[index].next_free = first_free;
    first_free = index;
}

void *handle_from_int(int value)
{
    const uint32_t index = (uint32_t)value;
    if (index <= handle_mask)
        return handle_of(index);
    if (index - WIDE_FORTRAN_MARK < HANDLE_FIRST_USER_SLOT)
        runtime_fatal(
            "Oriel's Fortran bindings take 4-byte integers: compile the files that call MPI without "
            "-fdefault-integer-8");
    return NULL;
}
