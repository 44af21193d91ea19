/* Counts and displacements over 2^31. Most of the buffer is one small file mapped again and again. */
/* ranks: 2 */
/* paths: node */
/* seconds: 240 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#endif
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../expect.h"

enum { PIECE = 4 << 20, TAIL = 100 };
static const size_t body = (size_t)1 << 31;

static unsigned char *map_buffer(void)
{
    unsigned char *buffer =
        mmap(NULL, body + PIECE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const int file = memfd_create("piece", 0);
    EXPECT(buffer != MAP_FAILED && file >= 0 && ftruncate(file, PIECE) == 0, "no memory");
    for (size_t at = 0; at < body; at += PIECE)
        EXPECT(mmap(buffer + at, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file,
                    0) != MAP_FAILED,
               "no mapping");
    close(file);
    return buffer;
}

static void expect_tail(const unsigned char *tail, int value)
{
    EXPECT_EQUAL(tail[0], value);
    EXPECT_EQUAL(tail[TAIL - 1], value);
    EXPECT_EQUAL(tail[TAIL], 0);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    unsigned char *buffer = map_buffer(), *tail = buffer + body;
    const MPI_Count count = (MPI_Count)body + TAIL;

    memset(tail, 1 + rank, TAIL);
    MPI_Allreduce_c(MPI_IN_PLACE, buffer, count, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    expect_tail(tail, 3);

    memset(tail, 4 + rank, TAIL);
    MPI_Bcast_c(buffer, count, MPI_BYTE, 1, MPI_COMM_WORLD);
    expect_tail(tail, 5);

    memset(tail, 6 + rank, TAIL);
    MPI_Allgatherv_c(MPI_IN_PLACE, 0, MPI_BYTE, buffer, (MPI_Count[]){TAIL, 1},
                     (MPI_Aint[]){(MPI_Aint)body, 0}, MPI_BYTE, MPI_COMM_WORLD);
    expect_tail(tail, 6);
    return test_finish();
}
