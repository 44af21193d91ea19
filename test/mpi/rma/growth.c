/* Memory, mappings and descriptors do not grow over many cycles of objects, nor over ten million
 * operations with no flush. */
/* ranks: 2 */
/* seconds: 120 */
/* beyond the standard */
#include "window.h"

#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

/* A sanitizer holds freed memory back and finds leaks itself. It also makes each operation slow. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif

enum { CYCLES = 7 * MEMORIES, PERIODS = 8 };

static struct window dynamic;

struct usage {
    long heap, resident, mappings, descriptors;
};

static struct usage measure(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const struct mallinfo2 heap = mallinfo2();
    struct usage usage = {.heap = (long)(heap.uordblks + heap.hblkhd)};
    char line[100];
    FILE *maps = fopen("/proc/self/maps", "r"), *statm = fopen("/proc/self/statm", "r");
    DIR *descriptors = opendir("/proc/self/fd");
    EXPECT(maps && statm && descriptors && fgets(line, sizeof line, statm), "cannot read /proc/self");
    usage.resident = strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
    for (int c; (c = getc(maps)) != EOF;)
        usage.mappings += c == '\n';
    while (readdir(descriptors))
        usage.descriptors++;
    fclose(maps);
    fclose(statm);
    closedir(descriptors);
    return usage;
}

static char complaint[200];

static bool has_grown(struct usage before, long heap_slack, long resident_slack)
{
    const struct usage after = measure();
    snprintf(complaint, sizeof complaint,
             "%+ld descriptors, %+ld mappings, %+ld bytes of heap, %+ld resident",
             after.descriptors - before.descriptors, after.mappings - before.mappings,
             after.heap - before.heap, after.resident - before.resident);
    return after.descriptors > before.descriptors + 2 ||
           (!SANITIZED && (after.mappings > before.mappings + 8 || after.heap - before.heap > heap_slack ||
                           after.resident - before.resident > resident_slack));
}

/* A leak shows in every period, while a pool that fills up stops growing. The slack is less than the
 * heap's smallest block for each cycle. */
static void expect_steady(const char *what, void (*cycle)(unsigned turn))
{
    bool steady = false;
    for (unsigned turn = 0, period = 0; period < PERIODS; period++) {
        const struct usage before = measure();
        while (turn < (period + 1) * CYCLES)
            cycle(turn++);
        steady |= !has_grown(before, CYCLES * 16L, 1 << 20);
        int everywhere = steady;
        MPI_Allreduce(MPI_IN_PLACE, &everywhere, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
        if (everywhere)
            return;
    }
    EXPECT(steady, "%d more cycles of %s still took %s", CYCLES, what, complaint);
}

/* One life of a communicator, a window, an attachment, a type and requests. */
static void window_cycle(unsigned turn)
{
    long fixed[16], values[4] = {1, 2, 3, 4}, got[4];
    const enum memory memory = turn % MEMORIES;
    const bool large = memory != STACK && memory != STATIC && turn % 7 == 0;
    MPI_Comm comm;
    MPI_Datatype strided;
    MPI_Request requests[2];
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    struct window w = window_open_on(comm, memory, large ? 1 << 20 : sizeof fixed, 1, fixed);
    const MPI_Aint start = window_at(&w, w.next, 0);
    MPI_Type_vector(4, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    epoch_open(&w, LOCK_ALL, w.next);
    MPI_Raccumulate(values, 4, MPI_LONG, w.next, start, 1, strided, MPI_SUM, w.win, &requests[0]);
    MPI_Rget_accumulate(NULL, 0, MPI_LONG, got, 4, MPI_LONG, w.next, start, 1, strided, MPI_NO_OP, w.win,
                        &requests[1]);
    MPI_Type_free(&strided);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect_bytes(&w, "a cycle", got, values, sizeof got);
    epoch_close(&w, w.next);
    epoch_open(&w, turn / MEMORIES % MODES, w.next);
    epoch_close(&w, w.next);
    window_close(&w);
    MPI_Comm_free(&comm);
}

/* Each region lies at a new address, so an origin that never forgot one would grow. */
static void attachment_cycle(unsigned turn)
{
    static unsigned slab[CYCLES * PERIODS];
    struct window *w = &dynamic;
    MPI_Aint mine, theirs;
    MPI_Win_attach(w->win, &slab[turn], sizeof *slab);
    MPI_Get_address(&slab[turn], &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, w->next, 0, &theirs, 1, MPI_AINT, w->next, 0, w->comm,
                 MPI_STATUS_IGNORE);
    epoch_open(w, LOCK_SHARED, w->next);
    MPI_Put(&turn, 1, MPI_UNSIGNED, w->next, theirs, 1, MPI_UNSIGNED, w->win);
    epoch_close(w, w->next);
    MPI_Win_detach(w->win, &slab[turn]);
    EXPECT_EQUAL(slab[turn], turn);
}

/* The ranks together issue the operations. Where each costs a system call, time ends the flood first. */
static void flood(struct window *w)
{
    enum { BATCH = 10000, EACH = SANITIZED ? 200000 : 5000000 };
    const long one = 1;
    const struct usage before = measure();
    const double end = seconds() + 1.5;
    long sent = 0, received;
    epoch_open(w, LOCK_ALL, w->next);
    while (sent < EACH && seconds() < end)
        for (const long stop = sent + BATCH; sent < stop; sent++)
            MPI_Accumulate(&one, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, MPI_SUM,
                           w->win);
    EXPECT(!has_grown(before, 16 << 20, 24 << 20), "%ld operations with no flush took %s", sent, complaint);
    epoch_close(w, w->next);
    MPI_Sendrecv(&sent, 1, MPI_LONG, w->next, 0, &received, 1, MPI_LONG, w->next, 0, w->comm,
                 MPI_STATUS_IGNORE);
    window_expect(w, "the flood's sum", &received);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    dynamic = window_open(DYNAMIC_HEAP, sizeof(long));
    expect_steady("windows", window_cycle);
    expect_steady("attachments", attachment_cycle);
    flood(&dynamic);
    window_close(&dynamic);
    return test_finish();
}
