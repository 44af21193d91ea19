/* A buffer in a window or in memory from MPI_Alloc_mem is not registered again, and no registration outlives
 * its memory or keeps a window from having one. With an argument, rank 1's adapter also refuses all atomics.
 * The program stands between libfabric and libibverbs. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "test/mpi/expect.h"

enum { BYTES = 512 * 1024, PIECE = 128 * 1024, REMOTE_ATOMIC = 8 };
enum { OWN_SEGMENT = 8 << 20, BEYOND_CACHE = 80 << 20 };

static _Atomic int registered, deregistered, room = INT_MAX;
static unsigned withheld;
static MPI_Win target;

static void *real(const char *name)
{
    return dlsym(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD), name);
}

void *ibv_reg_mr_iova2(void *domain, void *base, size_t size, uint64_t address, unsigned access)
{
    if (registered - deregistered >= room) {
        errno = ENOMEM;
        return NULL;
    }
    registered++;
    return ((__typeof__(ibv_reg_mr_iova2) *)real(__func__))(domain, base, size, address, access & ~withheld);
}

void *ibv_reg_mr(void *domain, void *base, size_t size, unsigned access)
{
    return ibv_reg_mr_iova2(domain, base, size, (uintptr_t)base, access);
}

int ibv_dereg_mr(void *region)
{
    deregistered++;
    return ((__typeof__(ibv_dereg_mr) *)real(__func__))(region);
}

/* Sends the buffer to the other rank and back, by put and get and by messages. Returns the registrations. */
static int use(char *buffer)
{
    static char salt;
    const int before = registered, other = 1 - rank;
    memset(buffer, ++salt, PIECE);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, target);
    MPI_Put(buffer, PIECE, MPI_CHAR, other, 0, PIECE, MPI_CHAR, target);
    MPI_Win_flush(other, target);
    MPI_Get(buffer + PIECE, PIECE, MPI_CHAR, other, 0, PIECE, MPI_CHAR, target);
    MPI_Win_unlock(other, target);
    MPI_Sendrecv(buffer + PIECE, PIECE, MPI_CHAR, other, 0, buffer + 2L * PIECE, PIECE, MPI_CHAR, other, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < 3 * PIECE; at++)
        EXPECT_EQUAL(buffer[at], salt);
    return registered - before;
}

static char *fresh_pages(char *at)
{
    return mmap(at, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    const char *launched_as = getenv("PMIX_RANK");
    withheld = argc > 1 && launched_as && strcmp(launched_as, "1") == 0 ? REMOTE_ATOMIC : 0;
    test_start(MPI_THREAD_SINGLE);
    char *allocated, *block, *pages = fresh_pages(NULL);
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &allocated, &target);
    EXPECT(use(pages) >= 4, "the program does not see the registrations");
    EXPECT_EQUAL(use(allocated + PIECE), 0);

    MPI_Win win;
    MPI_Win_create(pages, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    EXPECT_EQUAL(use(pages + 1), 0);
    MPI_Win_free(&win);
    EXPECT_EQUAL(use(fresh_pages(pages)), 4);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, pages, BYTES);
    EXPECT_EQUAL(use(pages), 0);
    MPI_Win_detach(win, pages);
    EXPECT_EQUAL(use(fresh_pages(pages)), 4);
    MPI_Win_free(&win);

    /* A short block shares the window's segment. A long one keeps its own while the heap keeps its pages. */
    const struct {
        MPI_Aint bytes;
        int registrations, ended_by_free;
    } blocks[] = {{BYTES, 0, 0}, {OWN_SEGMENT, 1, 0}, {OWN_SEGMENT, 0, 0}, {BEYOND_CACHE, 1, 1}};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        MPI_Alloc_mem(blocks[i].bytes, MPI_INFO_NULL, &block);
        EXPECT_EQUAL(use(block), blocks[i].registrations);
        EXPECT_EQUAL(use(block + 3), 0);
        const int before = deregistered;
        MPI_Free_mem(block);
        EXPECT_EQUAL(deregistered > before, blocks[i].ended_by_free);
    }

    MPI_Alloc_mem(OWN_SEGMENT, MPI_INFO_NULL, &block);
    use(block);
    room = registered - deregistered;
    MPI_Win_create(pages, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    room = INT_MAX;
    EXPECT_EQUAL(use(pages), 0);
    MPI_Win_free(&win);
    MPI_Free_mem(block);
    MPI_Win_free(&target);
    return test_finish();
}
