/* A window that cannot be made fails on every rank, with its cause, and the job goes on: under limits on file
 * size and address space, and where ranks disagree. */
/* ranks: 4 */
/* paths: node mixed */
/* beyond the standard */
#include "resident.h"

#include <malloc.h>
#include <sys/resource.h>

enum { MOST = 20000 };
enum flavor { ALLOCATE, SHARE, SHARE_APART, ATTACH };

static MPI_Win windows[MOST];
static MPI_Comm node;

static int make(enum flavor flavor, long size, MPI_Comm comm, MPI_Win *win)
{
    void *base;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", flavor == SHARE_APART ? "true" : "false");
    const int error = flavor == ATTACH     ? MPI_Win_create_dynamic(info, comm, win)
                      : flavor == ALLOCATE ? MPI_Win_allocate(size, 1, info, comm, &base, win)
                                           : MPI_Win_allocate_shared(size, 1, info, comm, &base, win);
    MPI_Info_free(&info);
    return error;
}

/* Another rank's failure is only passed on. */
static void expect_cause(int error, int class, const char *cause)
{
    char text[MPI_MAX_ERROR_STRING];
    EXPECT_ERROR(error, class);
    MPI_Error_string(error, text, &(int){0});
    EXPECT(strstr(text, cause) || (class == MPI_ERR_NO_MEM && strstr(text, "could not")), "the error is '%s'",
           text);
}

static void limit(int resource, rlim_t value)
{
    struct rlimit now;
    getrlimit(resource, &now);
    now.rlim_cur = value < now.rlim_max ? value : now.rlim_max;
    EXPECT_EQUAL(setrlimit(resource, &now), 0);
}

/* Makes windows until one fails. The last that did not must reach every rank. */
static void exhaust(enum flavor flavor, long size, const char *cause)
{
    MPI_Comm comm = flavor == ALLOCATE ? MPI_COMM_WORLD : node;
    int made = 0, members, error = MPI_SUCCESS;
    while (made < MOST && !(error = make(flavor, size, comm, &windows[made])))
        made++;
    expect_cause(error, MPI_ERR_NO_MEM, cause);
    MPI_Comm_size(comm, &members);
    for (int target = 0; made && target < members; target++) {
        char *part, byte = 1;
        MPI_Win_shared_query(windows[made - 1], target, &(MPI_Aint){0}, &(int){0}, &part);
        EXPECT(part || flavor == ALLOCATE, "a shared window's part has no address");
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, windows[made - 1]);
        MPI_Put(&byte, 1, MPI_CHAR, target, size - 1, 1, MPI_CHAR, windows[made - 1]);
        MPI_Win_unlock(target, windows[made - 1]);
    }
    while (made)
        MPI_Win_free(&windows[--made]);
}

static void address_space(void)
{
    long pages;
    char line[128];
    FILE *statm = fopen("/proc/self/statm", "re");
    EXPECT(statm && fgets(line, sizeof line, statm), "cannot read /proc/self/statm");
    fclose(statm);
    pages = strtol(line, NULL, 10);
    /* At first there is no room even for the peers' control blocks, and only one rank lacks it. */
    for (long spare = 1; spare < 30; spare += 7) {
        if (spare > 1 || rank == 1)
            limit(RLIMIT_AS, (rlim_t)(pages * getpagesize() + spare * MIB));
        for (enum flavor flavor = ALLOCATE; flavor <= (spare > 1 ? SHARE_APART : ALLOCATE); flavor++)
            exhaust(flavor, 200000, "ulimit -v");
    }
    limit(RLIMIT_AS, RLIM_INFINITY);
}

/* The ranks take turns, so each gets the offsets that the one before gave back. */
static void file_size(void)
{
    void *block;
    limit(RLIMIT_FSIZE, (rlim_t)400 * MIB);
    expect_cause(MPI_Alloc_mem(500L * MIB, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM, "ulimit -f");
    exhaust(ALLOCATE, 3L * MIB, "ulimit -f");
    for (int turn = 0; turn < 3 * ranks; turn++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (turn % ranks == rank) {
            EXPECT_EQUAL(MPI_Alloc_mem((80L + turn) * MIB, MPI_INFO_NULL, &block), MPI_SUCCESS);
            MPI_Free_mem(block);
        }
    }
    limit(RLIMIT_FSIZE, RLIM_INFINITY);
}

static void disagreement(enum flavor first, enum flavor others)
{
    MPI_Win win;
    expect_cause(make(rank == 0 ? first : others, 8, MPI_COMM_WORLD, &win), MPI_ERR_NOT_SAME, "disagree");
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    node = node_of(MPI_COMM_WORLD);
    disagreement(SHARE, ALLOCATE);
    disagreement(ALLOCATE, SHARE);
    disagreement(ATTACH, ALLOCATE);
    /* A sanitizer has a heap of its own, and ends the process when that cannot grow. So may libfabric. */
    int on_node;
    MPI_Comm_size(node, &on_node);
    if (mallinfo2().uordblks && on_node == ranks)
        address_space();
    file_size();
    MPI_Comm_free(&node);
    return test_finish();
}
