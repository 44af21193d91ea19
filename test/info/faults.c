/* Usage: faults FAULT SECONDS
 * The self-test on an MPI that has the fault, mostly in what rank 1 does to rank 2. */
#include "tools/info/selftest/parts.h"
#include "tools/info/selftest/selftest.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *fault;

static bool is(const char *name)
{
    return !strcmp(fault, name);
}

static bool strikes(const char *name, int target)
{
    return is(name) && layout.rank == 1 && target == 2;
}

static const void *spoil(const void *bytes, int size)
{
    static unsigned char copy[BULK_BYTES];
    memcpy(copy, bytes, (size_t)size);
    copy[size - 1] ^= 1;
    return copy;
}

int MPI_Put(const void *from, int count, MPI_Datatype type, int target, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win)
{
    static int flagged_puts; /* one for the flush, and then one for the unlock */
    if (strikes("put", target) && count == 4099)
        from = spoil(from, count);
    if (count == 40000 && target == 2 && strikes(++flagged_puts == 1 ? "flush" : "unlock", target))
        return MPI_SUCCESS; /* as if it came after the flag */
    if (is("lock") && type == MPI_INT64_T)
        usleep(5000);
    return PMPI_Put(from, count, type, target, at, target_count, target_type, win);
}

int MPI_Get(void *to, int count, MPI_Datatype type, int target, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win)
{
    if (strikes("get", target) && count == 13)
        count = target_count = 16;
    while (strikes("hang", target) && count == 13)
        pause();
    if (is("slow") && count == 13)
        usleep(500000);
    return PMPI_Get(to, count, type, target, at, target_count, target_type, win);
}

int MPI_Isend(const void *from, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    if (strikes("message", target) && count == 65536)
        from = spoil(from, count);
    return PMPI_Isend(from, count, type, target, tag, comm, request);
}

int MPI_Accumulate(const void *from, int count, MPI_Datatype type, int target, MPI_Aint at, int target_count,
                   MPI_Datatype target_type, MPI_Op op, MPI_Win win)
{
    static int dropped;
    static const void *overtaken;
    if (strikes("sum", target) && type == MPI_DOUBLE && count > 1 && !dropped++)
        return MPI_SUCCESS;
    if (strikes("order", target) && op == MPI_REPLACE && count > 1 && !dropped++) {
        overtaken = from;
        return MPI_SUCCESS;
    }
    const int code = PMPI_Accumulate(from, count, type, target, at, target_count, target_type, op, win);
    if (overtaken)
        PMPI_Accumulate(overtaken, 1, type, target, at, 1, type, op, win);
    overtaken = NULL;
    return code;
}

int MPI_Fetch_and_op(const void *operand, void *result, MPI_Datatype type, int target, MPI_Aint at, MPI_Op op,
                     MPI_Win win)
{
    const int code = PMPI_Fetch_and_op(operand, result, type, target, at, op, win);
    if (strikes("fetch", target) && op == MPI_SUM) {
        PMPI_Win_flush(target, win);
        ++*(int64_t *)result;
    }
    return code;
}

int MPI_Compare_and_swap(const void *next, const void *guess, void *result, MPI_Datatype type, int target,
                         MPI_Aint at, MPI_Win win)
{
    if (!strikes("swap", target))
        return PMPI_Compare_and_swap(next, guess, result, type, target, at, win);
    *(int64_t *)result = *(const int64_t *)guess;
    return MPI_SUCCESS;
}

int MPI_Win_lock(int kind, int target, int assertion, MPI_Win win)
{
    return PMPI_Win_lock(is("lock") ? MPI_LOCK_SHARED : kind, target, assertion, win);
}

/* The real one needs the library's insides. */
void setup_print(void)
{
}

int main(int argc, char **argv)
{
    fault = argv[1];
    return argc == 3 ? selftest_run(atoi(argv[2])) : 2;
}
