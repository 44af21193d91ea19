/* A very large block takes pages only where it is used, and yet the ranks of a node cannot together be
 * promised more than the host has. */
/* ranks: 2 */
/* beyond the standard */
#include "window.h"

#include <sys/mman.h>
#include <unistd.h>

static MPI_Aint free_memory(void)
{
    FILE *meminfo = fopen("/proc/meminfo", "re");
    EXPECT(meminfo, "cannot read /proc/meminfo");
    MPI_Aint kib = 0;
    for (char line[128]; fgets(line, sizeof line, meminfo);)
        if (strstr(line, "MemAvailable:") || strstr(line, "SwapFree:"))
            kib += strtol(strchr(line, ':') + 1, NULL, 10);
    fclose(meminfo);
    return kib * 1024;
}

static void expect_sparse(char *block, MPI_Aint size)
{
    const MPI_Aint page = sysconf(_SC_PAGESIZE);
    unsigned char resident;
    EXPECT(mincore(block + size / 4 * 3 / page * page, 1, &resident) == 0, "mincore failed");
    EXPECT(!(resident & 1), "a page that nobody touched is resident");
    EXPECT_EQUAL(block[size - 1], 0);
    block[size - 1] = 1;
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    int on_node;
    MPI_Comm_size(node, &on_node);

    /* A second round shows that freeing takes the promise back. */
    for (int round = 0; round < 2; round++) {
        MPI_Aint size = free_memory() / 5 * 3;
        MPI_Bcast(&size, 1, MPI_AINT, 0, MPI_COMM_WORLD);
        char *block, *another;
        const int granted = MPI_Alloc_mem(size, MPI_INFO_NULL, &block) == MPI_SUCCESS;
        int all_granted;
        MPI_Allreduce(&granted, &all_granted, 1, MPI_INT, MPI_SUM, node);
        EXPECT(all_granted == 1, "%d of %d ranks got three fifths of the memory", all_granted, on_node);
        EXPECT_EQUAL(MPI_Alloc_mem(size, MPI_INFO_NULL, &another), MPI_ERR_NO_MEM);
        MPI_Barrier(node);
        if (granted) {
            expect_sparse(block, size);
            MPI_Free_mem(block);
        }
        MPI_Barrier(node);
    }
    MPI_Comm_free(&node);
    return test_finish();
}
