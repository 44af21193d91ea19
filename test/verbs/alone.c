/* No operation on 64-bit integers, and no lock, needs the target's processor: each ends while it is stopped.
 * Under Soft-RoCE the kernel stands for the adapter. */
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "test/mpi/expect.h"

enum { WORDS = 16 * 1024, PATIENCE_SECONDS = 20, TARGET = 1 };
enum row { PUT, GET, SUM, FETCH_AND_ADD, SWAP, COMPARE_AND_SWAP, EXCLUSIVE, SHARED, LOCK_ALL, ROWS };
static const char *const names[ROWS] = {"put",          "get_128k",       "sum",         "fetch_add", "swap",
                                        "compare_swap", "exclusive_lock", "shared_lock", "lock_all"};

static MPI_Win win;
static int target_process;
static volatile sig_atomic_t resumed;

static void resume_target(int number)
{
    resumed = number;
    kill(target_process, SIGCONT);
}

static void stop_target(void)
{
    char path[64], state[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", target_process);
    kill(target_process, SIGSTOP);
    while (!strstr(state, ") T ")) {
        usleep(50 * 1000);
        FILE *file = fopen(path, "re");
        EXPECT(file && fgets(state, sizeof state, file), "cannot read %s", path);
        fclose(file);
    }
}

/* Each row takes its own word from turn - 1 to turn. */
static void operate(enum row row, int64_t turn)
{
    static int64_t all[WORDS];
    const int64_t one = 1, before = turn - 1;
    int64_t fetched = before;
    if (row == EXCLUSIVE || row == SHARED)
        MPI_Win_lock(row == SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, TARGET, 0, win);
    if (row == LOCK_ALL)
        MPI_Win_lock_all(0, win);
    if (row == GET)
        MPI_Get(all, WORDS, MPI_INT64_T, TARGET, 0, WORDS, MPI_INT64_T, win);
    if (row == SUM)
        MPI_Accumulate(&one, 1, MPI_INT64_T, TARGET, row, 1, MPI_INT64_T, MPI_SUM, win);
    else if (row == FETCH_AND_ADD || row == SWAP)
        MPI_Fetch_and_op(row == SWAP ? &turn : &one, &fetched, MPI_INT64_T, TARGET, row,
                         row == SWAP ? MPI_REPLACE : MPI_SUM, win);
    else if (row == COMPARE_AND_SWAP)
        MPI_Compare_and_swap(&turn, &before, &fetched, MPI_INT64_T, TARGET, row, win);
    else if (row != GET)
        MPI_Put(&turn, 1, MPI_INT64_T, TARGET, row, 1, MPI_INT64_T, win);
    if (row == LOCK_ALL)
        MPI_Win_unlock_all(win);
    else if (row >= EXCLUSIVE)
        MPI_Win_unlock(TARGET, win);
    else
        MPI_Win_flush(TARGET, win);
    EXPECT_EQUAL(fetched, before);
    EXPECT(row != GET || all[PUT] == 2, "the get found %lld", (long long)all[PUT]);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    target_process = getpid();
    MPI_Bcast(&target_process, 1, MPI_INT, TARGET, MPI_COMM_WORLD);
    int64_t *words;
    MPI_Win_allocate(WORDS * sizeof *words, sizeof *words, MPI_INFO_NULL, MPI_COMM_WORLD, &words, &win);
    memset(words, 0, WORDS * sizeof *words);
    MPI_Barrier(MPI_COMM_WORLD);
    signal(SIGALRM, resume_target);
    for (enum row row = 0; rank == 0 && row < ROWS; row++) {
        if (row < EXCLUSIVE)
            MPI_Win_lock_all(0, win);
        operate(row, 1);
        stop_target();
        alarm(PATIENCE_SECONDS);
        operate(row, 2);
        alarm(0);
        EXPECT(!resumed, "%s waited for the target's processor", names[row]);
        kill(target_process, SIGCONT);
        if (row < EXCLUSIVE)
            MPI_Win_unlock_all(win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    for (enum row row = 0; rank == TARGET && row < ROWS; row++)
        EXPECT(words[row] == (row == GET ? 0 : 2), "%s left %lld", names[row], (long long)words[row]);
    MPI_Win_unlock(rank, win);
    MPI_Win_free(&win);
    return test_finish();
}
