/* For tests that something completes. A limit turns a hang into a message, and judges nothing else. */
#ifndef ORIEL_TEST_PATIENCE_H
#define ORIEL_TEST_PATIENCE_H

#include "window.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 20 };

static char awaited[240];
static atomic_int stopped_pid;

static inline void lose_patience(int number)
{
    (void)number;
    if (stopped_pid)
        kill(stopped_pid, SIGCONT);
    _exit(write(STDERR_FILENO, awaited, strlen(awaited)) < 0 ? 2 : 1);
}

/* Names what the rank does next, and starts the limit afresh. TEST_SLOW multiplies it. */
__attribute__((format(printf, 1, 2))) static inline void expect_end(const char *format, ...)
{
    const char *slow = getenv("TEST_SLOW");
    char what[200];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    snprintf(awaited, sizeof awaited, "rank %d: no end of %s\n", rank, what);
    signal(SIGALRM, lose_patience);
    alarm((unsigned)(PATIENCE_SECONDS * (slow ? strtod(slow, NULL) : 1)));
}

/* A program runs all of its cases, or else the one that its argument names. */
struct test_case {
    const char *name;
    void (*run)(void);
};

static inline void run_cases(const struct test_case cases[], int count, const char *only)
{
    int ran = 0;
    for (int i = 0; i < count; i++) {
        if (only && strcmp(only, cases[i].name) != 0)
            continue;
        expect_end("%s", cases[i].name);
        cases[i].run();
        MPI_Barrier(MPI_COMM_WORLD);
        ran++;
    }
    alarm(0);
    EXPECT(ran, "there is no case '%s'", only);
}

static inline int compare_longs(const void *left, const void *right)
{
    const long a = *(const long *)left, b = *(const long *)right;
    return (a > b) - (a < b);
}

/* The scheduler spoils some samples of any count, so tests judge by this. Sorts the samples. */
static inline long median(long samples[], int count)
{
    qsort(samples, (size_t)count, sizeof *samples, compare_longs);
    return samples[count / 2];
}

/* Collective. Fills in each rank's pid. False unless all can signal each other by them. */
static inline bool gather_pids(int pids[])
{
    struct {
        char boot[40];
        uint64_t pid_space;
    } mine = {0}, first;
    struct stat space;
    const int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY);
    int usable = fd >= 0 && read(fd, mine.boot, sizeof mine.boot) > 0;
    if (fd >= 0)
        close(fd);
    mine.pid_space = stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
    first = mine;
    MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, MPI_COMM_WORLD);
    MPI_Allgather((int[]){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
    usable &= memcmp(&mine, &first, sizeof mine) == 0;
    for (int i = 0; i < ranks && usable; i++)
        usable = kill(pids[i], 0) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &usable, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return usable;
}

/* Have all of its threads stopped? */
static inline bool is_stopped(int pid)
{
    char path[320], line[256];
    bool all = true;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    EXPECT(threads, "cannot read %s", path);
    for (const struct dirent *thread; (thread = readdir(threads));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/stat", pid, thread->d_name);
        FILE *file = thread->d_name[0] == '.' ? NULL : fopen(path, "re");
        if (!file)
            continue;
        all &= fgets(line, sizeof line, file) && strstr(line, ") T ");
        fclose(file);
    }
    closedir(threads);
    return all;
}

/* Collective. The lowest world rank of this rank's node. */
static inline int node_leader(void)
{
    int leader = rank;
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    MPI_Bcast(&leader, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
    return leader;
}

#endif
