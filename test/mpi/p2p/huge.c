/* A message of more than 2 GiB. All but its end is one small file mapped again and again, to spare memory. */
/* ranks: 2 */
/* paths: node fabric */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <sys/mman.h>
#include <unistd.h>

#include "../expect.h"

enum { TILE = 8 << 20, TILES = 256, END = 100000 };

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    const size_t body = (size_t)TILE * TILES, size = body + END;
    unsigned char *data =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const int file = memfd_create("tile", 0);
    EXPECT(data != MAP_FAILED && ftruncate(file, TILE) == 0, "no address space");
    for (size_t at = 0; at < body; at += TILE)
        EXPECT(mmap(data + at, TILE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file,
                    0) != MAP_FAILED,
               "no mapping");
    if (rank == 0) {
        for (size_t i = body - TILE; i < size; i++)
            data[i] = (unsigned char)(i % 251);
        MPI_Send_c(data, (MPI_Count)size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Status status;
        MPI_Count count;
        MPI_Recv_c(data, (MPI_Count)size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        EXPECT_EQUAL(count, size);
        for (size_t i = body - TILE; i < size; i++)
            EXPECT_EQUAL(data[i], i % 251);
    }
    return test_finish();
}
