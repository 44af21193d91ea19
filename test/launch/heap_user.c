/* Uses the malloc family as programs do, under mpiexec --shared-heap. MPI_Win_shared_query tells whether a
 * neighbour maps a block. With the argument "threaded", a second thread exists at MPI_Init. With "spawns",
 * the process only starts two others that do all this. */
#include "test/mpi/rma/resident.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

enum { LARGE = 64 << 10, THREADS = 3 };

static bool is_filled(const char *block, size_t size, char value)
{
    return block[0] == value && memcmp(block, block + 1, size - 1) == 0;
}

/* Collective. Also puts into the block, which starts as ones. */
static void expect_mapped(const char *what, char *block, size_t size, bool wanted)
{
    const int next = (rank + 1) % ranks;
    MPI_Win win;
    MPI_Aint seen;
    int unit;
    char *base;
    EXPECT(block && malloc_usable_size(block) >= size, "%s: no block of %zu bytes", what, size);
    memset(block, 1, size);
    MPI_Win_create(block + 8, (MPI_Aint)size - 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_shared_query(win, next, &seen, &unit, &base);
    EXPECT((seen > 0) == wanted || getenv("APART"), "%s is %smapped", what, wanted ? "not " : "");
    MPI_Win_fence(0, win);
    MPI_Put(&(char){7}, 1, MPI_CHAR, next, (MPI_Aint)size - 9, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    EXPECT(is_filled(block, size - 1, 1) && block[size - 1] == 7, "%s: the put went astray", what);
    MPI_Win_free(&win);
}

static void each_call(void)
{
    void *aligned = NULL;
    EXPECT_EQUAL(posix_memalign(&aligned, 2 * MIB, LARGE), 0);
    const struct {
        const char *name;
        char *block;
        size_t alignment;
    } made[] = {{"malloc", malloc(LARGE), 16},
                {"calloc", calloc(LARGE / 8, 8), 16},
                {"realloc", realloc(malloc(8), LARGE), 16},
                {"reallocarray", reallocarray(NULL, 8, LARGE / 8), 16},
                {"posix_memalign", aligned, 2 * MIB},
                {"aligned_alloc", aligned_alloc(LARGE, LARGE), LARGE},
                {"memalign", memalign(64, LARGE), 64},
                {"valloc", valloc(LARGE), 4096},
                {"pvalloc", pvalloc(LARGE - 1), 4096}};
    for (int i = 0; i < LENGTH(made); i++) {
        EXPECT((uintptr_t)made[i].block % made[i].alignment == 0, "%s is misaligned", made[i].name);
        expect_mapped(made[i].name, made[i].block, LARGE, true);
        free(made[i].block);
    }
    char *small = malloc(LARGE - 1);
    expect_mapped("a small block", small, LARGE - 1, false);
    free(small);

    const volatile size_t huge = SIZE_MAX / 2;
    errno = 0;
    EXPECT(!malloc(huge) && errno == ENOMEM && !calloc(huge, 4) && !reallocarray(NULL, huge, 4) &&
               !pvalloc(2 * huge),
           "an impossible size was served");
    EXPECT_EQUAL(posix_memalign(&aligned, 48, LARGE), EINVAL);
}

/* Reused memory is zeroed, and contents survive growing and shrinking across the threshold. */
static void *churn(void *seed)
{
    for (uint64_t turn = 0; turn < 150; turn++) {
        const uint64_t bits = scramble((uintptr_t)seed * 1000 + turn);
        const size_t size = 1 + bits % (8 * LARGE), other = 1 + (bits >> 32) % (8 * LARGE);
        char *block = calloc(size, 1);
        EXPECT(block && is_filled(block, size, 0), "calloc left some of %zu bytes set", size);
        memset(block, (char)(turn | 1), malloc_usable_size(block));
        block = realloc(block, other);
        EXPECT(block && is_filled(block, size < other ? size : other, (char)(turn | 1)), "realloc lost data");
        memset(block, -1, other);
        free(block);
    }
    return NULL;
}

/* The library's own records for these are large enough for the heap, which must not serve itself. */
static void beside_threads(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, (void *)i);
    void *blocks[20];
    for (int i = 0; i < LENGTH(blocks); i++)
        MPI_Alloc_mem(i < 2 ? 128 * MIB : 200 << 10, MPI_INFO_NULL, &blocks[i]);
    for (int i = 0; i < LENGTH(blocks); i++)
        MPI_Free_mem(blocks[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* The sender is stopped meanwhile, so without cross-memory attach only a mapping can bring the message. */
static void one_copy(void)
{
    char *block = memset(zeroed(MIB), rank ? 0 : 9, MIB);
    int sender = getpid();
    MPI_Bcast(&sender, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Request request;
        MPI_Isend(block, MIB, MPI_CHAR, 1, 1, MPI_COMM_WORLD, &request);
        raise(SIGSTOP);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        tell(MPI_COMM_WORLD, 1);
    } else if (rank == 1) {
        nap(20);
        MPI_Recv(block, MIB, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT(is_filled(block, MIB, 9), "the message is wrong");
        for (int awake = 0; !awake; MPI_Iprobe(0, 0, MPI_COMM_WORLD, &awake, MPI_STATUS_IGNORE))
            kill(sender, SIGCONT);
        hear(MPI_COMM_WORLD, 0);
    }
    free(block);
}

/* Parent and child each keep what the blocks held, and what has no pages gets none. */
static void forks(char *early)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const long before = shared_bytes();
    char *blocks[] = {early, malloc(LARGE)}, *untouched = calloc(256, MIB);
    int changed[2], status = -1;
    EXPECT_EQUAL(pipe(changed), 0);
    memset(blocks[0], 2, LARGE);
    memset(blocks[1], 2, LARGE);
    const pid_t child = fork();
    bool kept = child || read(changed[0], &(char){0}, 1) == 1;
    for (int i = 0; i < LENGTH(blocks); i++) {
        kept &= is_filled(blocks[i], LARGE, 2);
        memset(blocks[i], child ? 3 : 4, LARGE);
    }
    if (!child) {
        free(realloc(blocks[0], MIB));
        free(blocks[1]);
        churn(NULL);
        _exit(!kept || untouched[MIB]);
    }
    EXPECT(write(changed[1], "", 1) == 1 && waitpid(child, &status, 0) == child, "the child is lost");
    EXPECT(status == 0, "the child did not keep its copies: status %#x", status);
    EXPECT(is_filled(blocks[0], LARGE, 3) && is_filled(blocks[1], LARGE, 3), "the child changed our blocks");
    EXPECT(shared_bytes() - before < 64L * MIB, "fork gave pages to an untouched block");
    MPI_Barrier(MPI_COMM_WORLD);
    free(blocks[1]);
    free(untouched);
    // NOLINTNEXTLINE(cert-env33-c): a rank that runs a program
    EXPECT_EQUAL(system("test $(seq 100000 | sort -r | wc -l) = 100000"), 0);
}

/* A library's handler, registered before any constructor, stores to the child's copy alone. */
static char *marked;

static void mark_block(void)
{
    if (marked)
        *marked = 4;
}

static void register_first(void)
{
    pthread_atfork(NULL, NULL, mark_block);
}
__attribute__((used, section(".preinit_array"))) static void (*const before_all)(void) = register_first;

/* The child ends as a thread does, while its view of the heap has a full cache and a spare block. */
static void *fork_in_thread(void *unused)
{
    char *blocks[40], *spare = malloc(LARGE);
    int reused[2], status = -1;
    for (int i = 0; i < LENGTH(blocks); i++)
        blocks[i] = malloc(2 * MIB);
    for (int i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);
    free(spare);
    EXPECT_EQUAL(pipe(reused), 0);
    const pid_t child = fork();
    if (!child)
        return read(reused[0], &(char){0}, 1) == 1 ? unused : NULL;
    for (int i = 0; i < LENGTH(blocks); i++)
        blocks[i] = memset(zeroed(2 * MIB), 1, 1);
    EXPECT(write(reused[1], "", 1) == 1 && waitpid(child, &status, 0) == child && !status,
           "the child failed");
    for (int i = 0; i < LENGTH(blocks); free(blocks[i++]))
        EXPECT(*blocks[i] == 1, "the child gave back the pages of block %d", i);
    return unused;
}

/* A block of this size is never in the cache, so both calls enter the kernel. */
static void *while_cancelled(void *survived)
{
    pthread_cancel(pthread_self());
    free(malloc(128 * MIB));
    *(bool *)survived = true;
    return NULL;
}

static void *flush_all(void *unused)
{
    fflush(NULL);
    return unused;
}

/* The calls are no cancellation points, and need no lock of stdio's, since getline calls them under one. */
static void awkward_threads(void)
{
    pthread_t thread;
    bool survived = false;
    pthread_create(&thread, NULL, fork_in_thread, NULL);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, while_cancelled, &survived);
    pthread_join(thread, NULL);
    EXPECT(survived, "a thread was cancelled inside malloc or free");
    flockfile(stdin);
    pthread_create(&thread, NULL, flush_all, NULL);
    nap(20);
    free(malloc(128 * MIB));
    funlockfile(stdin);
    pthread_join(thread, NULL);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    const bool threaded = argc > 1 && strcmp(argv[1], "threaded") == 0;
    char *early = memset(zeroed(LARGE), 5, LARGE), *sparse = zeroed((size_t)128 * MIB);
    char *aligned = aligned_alloc(2 * MIB, 2 * MIB);
    EXPECT((uintptr_t)aligned % (2 * MIB) == 0, "an early block is misaligned");
    sparse[MIB + 1] = 6;
    if (threaded)
        pthread_create(&(pthread_t){0}, NULL, rest, NULL);
    test_start(MPI_THREAD_FUNNELED);
    MPI_Comm other;
    if (argc > 1 && strcmp(argv[1], "spawns") == 0) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other,
                       MPI_ERRCODES_IGNORE);
        exit(test_finish());
    }
    EXPECT(is_filled(early, LARGE, 5) && sparse[MIB + 1] == 6, "MPI_Init changed a block");
    EXPECT(shared_bytes() < 64L * MIB, "MPI_Init gave pages to an untouched block");
    free(sparse);
    expect_mapped("a block from before MPI_Init", early, LARGE, !threaded);
    expect_mapped("an aligned one", aligned, LARGE, !threaded);
    each_call();
    if (!getenv("APART"))
        one_copy();
    beside_threads();
    marked = aligned;
    forks(early);
    EXPECT(*marked == 1, "a handler in the child changed our block");
    awkward_threads();

    char *late = memset(zeroed(MIB), 8, MIB);
    test_finish();
    late = realloc(late, (size_t)2 * MIB);
    const bool kept = late && is_filled(late, MIB, 8) && is_filled(early, LARGE, 3);
    free(late);
    free(early);
    churn(NULL);
    return !kept;
}
