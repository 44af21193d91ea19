/* Keeps a record of each large block, and takes them through MPI_Init, MPI_Finalize and fork.
 *
 * A block is  early    made before MPI_Init: private pages of its own;
 *             shared   a block of Oriel's heap;
 *             moved    an early one, whose address now shows the pages of such a block, its twin.
 * In a forked child all are private, as early ones are. The mutex guards the records. The heap is never
 * called under it, since the heap calls free under locks of its own. */
#include "tools/heap/blocks.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "transport/node/memory.h"

enum { BUCKET_BITS = 12, BUCKETS = 1 << BUCKET_BITS, SMALLEST_PAGE_BYTES = 4096 };
/* Each costs system calls, and a process that makes more may never start MPI: a rank may have run it. */
enum { MOST_EARLY_BLOCKS = 4096 };

struct block {
    char *base;
    size_t size;
    char *shared; /* in the heap: the base, the twin, or NULL */
    char *copy;   /* for the child, during a fork */
    LIST_ENTRY(block) link, among_moved;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, block) buckets[BUCKETS], moved;
static THREAD_LOCAL bool is_forking; /* and so holds the mutex */
static _Atomic enum heap_stage { HEAP_AWAITED, HEAP_CLOSED, HEAP_OPEN } stage;
/* Set before the stage first changes. */
static struct heap_loan heap;
static struct span library_code;
static bool may_move;

#define EACH_BLOCK(block)                               \
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) \
        LIST_FOREACH (block, &buckets[bucket], link)

static void lock(void)
{
    if (!is_forking)
        pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    if (!is_forking)
        pthread_mutex_unlock(&mutex);
}

static size_t bucket_of(const void *base)
{
    return (uint64_t)(uintptr_t)base * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);
}

/* The size and the alignment are whole pages. */
static char *map_private(size_t size, size_t alignment)
{
    const size_t slack = alignment - (size_t)getpagesize();
    char *pages = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    const size_t before = -(uintptr_t)pages % alignment;
    if (before)
        munmap(pages, before);
    if (slack > before)
        munmap(pages + before + size, slack - before);
    return pages + before;
}

/* The heap makes system calls, which in malloc or free must neither change errno nor cancel the thread. */
struct caller {
    int error, cancel_state;
};

static struct caller shield_caller(void)
{
    struct caller caller = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

static void restore_caller(struct caller caller)
{
    pthread_setcancelstate(caller.cancel_state, &caller.cancel_state);
    errno = caller.error;
}

bool is_library_code(const void *code)
{
    return stage != HEAP_AWAITED && span_holds(&library_code, (uintptr_t)code, 1);
}

void *block_make(size_t size, size_t alignment, bool zeroed)
{
    static _Atomic uint64_t early_blocks;
    const size_t page = (size_t)getpagesize();
    const enum heap_stage now = stage;
    const bool early = now == HEAP_AWAITED && early_blocks++ < MOST_EARLY_BLOCKS;
    if ((!early && (now != HEAP_OPEN || heap.is_locked())) || size > PTRDIFF_MAX || is_forking)
        return NULL;
    const struct caller caller = shield_caller();
    size = roundup(size, page);
    alignment = alignment > page ? alignment : 1; /* or the thread's spare blocks would not serve */
    struct block *block = next.malloc(sizeof *block);
    char *base = !block  ? NULL
                 : early ? map_private(size, MAX(alignment, page))
                         : (zeroed ? heap.alloc : heap.reserve)(size, alignment);
    restore_caller(caller);
    if (!base) {
        next.free(block);
        return NULL;
    }
    *block = (struct block){.base = base, .size = size, .shared = early ? NULL : base};
    lock();
    LIST_INSERT_HEAD(&buckets[bucket_of(base)], block, link);
    unlock();
    return base;
}

/* Few of the next allocator's blocks start a page, so few look at the records. */
static struct block *find(const void *base, bool forget)
{
    struct block *block = NULL;
    if (!base || (uintptr_t)base % SMALLEST_PAGE_BYTES)
        return NULL;
    lock();
    LIST_FOREACH (block, &buckets[bucket_of(base)], link)
        if (block->base == base)
            break;
    if (block && forget)
        LIST_REMOVE(block, link);
    if (block && forget && block->shared && block->shared != base)
        LIST_REMOVE(block, among_moved);
    unlock();
    return block;
}

size_t block_size(const void *base)
{
    const struct block *block = find(base, false);
    return block ? block->size : 0;
}

bool block_free(void *base)
{
    struct block *block = find(base, true);
    if (!block)
        return false;
    const struct caller caller = shield_caller();
    if (block->shared != base)
        munmap(base, block->size);
    if (block->shared && !is_forking)
        heap.give_back(block->shared);
    next.free(block);
    restore_caller(caller);
    return true;
}

/* ---- MPI_Init */

static const void *twin_address(const void *base, size_t size)
{
    const struct block *block;
    lock();
    LIST_FOREACH (block, &moved, among_moved) {
        if (span_holds(&(struct span){(uintptr_t)block->base, block->size}, (uintptr_t)base, size)) {
            base = block->shared + ((const char *)base - block->base);
            break;
        }
    }
    unlock();
    return base;
}

/* Pages of zeros are left out, so that what the program has not touched stays without memory. An old size of
 * 0 has mremap map the same pages a second time. */
static void move(struct block *block)
{
    const size_t page = (size_t)getpagesize();
    char *twin = heap.alloc(block->size, page);
    for (const char *from = block->base; twin && from < block->base + block->size; from += page)
        if (*from || memcmp(from, from + 1, page - 1) != 0)
            memcpy(twin + (from - block->base), from, page);
    if (twin && mremap(twin, 0, block->size, MREMAP_MAYMOVE | MREMAP_FIXED, block->base) == MAP_FAILED) {
        heap.give_back(twin);
    } else if (twin) {
        block->shared = twin;
        lock();
        LIST_INSERT_HEAD(&moved, block, among_moved);
        unlock();
    }
}

/* A store between the copy and the mapping would be lost, so no other thread of the program's may exist, and
 * no signal's handler may run. The threads that MPI has started since have no block of ours. */
static void move_early_blocks(void)
{
    struct block *block;
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    EACH_BLOCK(block)
    move(block);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}

static int note_library(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        const struct span span = {object->dlpi_addr + part->p_vaddr, part->p_memsz};
        if (part->p_type == PT_LOAD && span_holds(&span, (uintptr_t)heap.alloc, 1))
            library_code = span;
    }
    return 0;
}

/* Closed as MPI starts, open once it has, and closed as it ends. */
void oriel_private_lend_heap(bool open, struct heap_loan loan)
{
    if (stage == HEAP_AWAITED) {
        heap = loan;
        dl_iterate_phdr(note_library, NULL);
        may_move = __libc_single_threaded;
    } else if (may_move) {
        may_move = false;
        move_early_blocks();
        *heap.twin = LIST_EMPTY(&moved) ? NULL : twin_address;
    }
    stage = open ? HEAP_OPEN : HEAP_CLOSED;
}

/* ---- fork. The child would share the heap's pages with its parent, so it gets copies in their place. */

/* A load from a page that the file lacks would make one. */
static void copy_pages(const struct block *block)
{
    const struct node_place place = heap.find(block->shared, block->size);
    heap.copy(place.segment + place.within, block->size, block->copy, block->shared);
}

static void copy_for_child(void)
{
    struct block *block;
    lock();
    is_forking = true;
    EACH_BLOCK(block)
    if (block->shared && (block->copy = map_private(block->size, (size_t)getpagesize())))
        copy_pages(block);
}

static void drop_copies(void)
{
    struct block *block;
    EACH_BLOCK(block)
    if (block->shared && block->copy)
        munmap(block->copy, block->size);
    is_forking = false;
    unlock();
}

/* Without memory for a copy the child can still run a program, and cannot harm its parent. */
static void take_copies(void)
{
    struct block *block;
    EACH_BLOCK(block)
    {
        if (block->shared &&
            (!block->copy || mremap(block->copy, block->size, block->size, MREMAP_MAYMOVE | MREMAP_FIXED,
                                    block->base) == MAP_FAILED))
            mprotect(block->base, block->size, PROT_READ);
        block->shared = NULL;
    }
    LIST_INIT(&moved);
    if (stage == HEAP_OPEN)
        stage = HEAP_CLOSED;
    is_forking = false;
    unlock();
}

/* Ours are the first handlers (see module.am). So all others have prepared before the copies are made, and
 * find them in place in the child. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(copy_for_child, drop_copies, take_copies);
}
