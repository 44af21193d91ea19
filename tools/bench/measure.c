/* Measures one case: makes its window, times batches of repetitions, and checks every word after each. */
#include "tools/bench/bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A window on malloc memory is the start of an array that has at least this size, as a program's would. */
enum { ARRAY_BYTES = 64 << 10 };

struct fixture {
    struct trial trial;
    const struct row *row;
    enum memory memory;
    int stride, idle_count;
    bool sits_out; /* a third rank, in a row for two */
    MPI_Win *idle; /* windows that only exist */
    int64_t batch;
};

void *bench_allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory) {
        fprintf(stderr, "oriel-bench: no memory for %zu bytes\n", bytes);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
    return memory;
}

static bool uses_alloc_mem(const struct fixture *f)
{
    return f->memory == MEMORY_ALLOC_MEM || (f->memory == MEMORY_DYNAMIC && f->row->attaches_alloc_mem);
}

static void open_window(struct fixture *f)
{
    struct trial *t = &f->trial;
    const MPI_Aint bytes = (MPI_Aint)sizeof(union word) * t->words * f->stride;
    if (f->memory == MEMORY_ALLOCATED) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, t->comm, &t->exposed, &t->window);
        return;
    }
    if (uses_alloc_mem(f))
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &t->exposed);
    else
        t->exposed = bench_allocate((size_t)(bytes > ARRAY_BYTES ? bytes : ARRAY_BYTES));
    if (f->memory != MEMORY_DYNAMIC) {
        MPI_Win_create(t->exposed, bytes, 1, MPI_INFO_NULL, t->comm, &t->window);
        return;
    }

    MPI_Win_create_dynamic(MPI_INFO_NULL, t->comm, &t->window);
    if (f->row->measure != SIZE_ATTACHMENTS)
        MPI_Win_attach(t->window, t->exposed, bytes);
    for (ptrdiff_t i = 0; f->row->measure == SIZE_ATTACHMENTS && i < t->words; i++)
        MPI_Win_attach(t->window, t->exposed + i * STRIDE, sizeof(union word));
    MPI_Aint mine, *starts = bench_allocate((size_t)f->trial.ranks * sizeof *starts);
    MPI_Get_address(t->exposed, &mine);
    MPI_Allgather(&mine, 1, MPI_AINT, starts, 1, MPI_AINT, t->comm);
    t->start = starts[t->target];
    free(starts);
}

static void close_window(struct fixture *f)
{
    struct trial *t = &f->trial;
    MPI_Win_free(&t->window);
    if (uses_alloc_mem(f))
        MPI_Free_mem(t->exposed);
    else if (f->memory != MEMORY_ALLOCATED)
        free(t->exposed);
}

static struct fixture set_up(const struct bench_case *what)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    const struct row *row = what->row;
    struct fixture f = {.row = row, .memory = what->memory, .stride = row->strided ? STRIDE : 1};
    struct trial *t = &f.trial;
    t->comm = comm;
    MPI_Comm_rank(comm, &t->rank);
    MPI_Comm_size(comm, &t->ranks);
    const bool for_two = row->traffic <= TRAFFIC_PAIR;
    f.sits_out = for_two && t->rank > 1;
    t->target = row->traffic == TRAFFIC_CROWD ? 0 : (t->rank + 1) % (for_two ? 2 : t->ranks);
    t->words = (int)(row->measure == SIZE_BYTES         ? what->size / sizeof(union word)
                     : row->measure == SIZE_ATTACHMENTS ? what->size
                                                        : 1);
    t->threads = row->measure == SIZE_THREADS ? (int)what->size : 1;
    t->local = bench_allocate((size_t)t->words * sizeof *t->local);
    MPI_Type_vector(t->words, 1, STRIDE, MPI_DOUBLE, &t->strided);
    MPI_Type_commit(&t->strided);
    MPI_Group all;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &t->target, &t->partner);
    MPI_Group_free(&all);

    /* The measured window is made halfway, so that no search from either end finds it at once. */
    f.idle_count = row->measure == SIZE_WINDOWS ? (int)what->size - 1 : 0;
    f.idle = bench_allocate((size_t)(f.idle_count + 1) * sizeof(MPI_Win));
    for (int i = 0; i <= f.idle_count; i++) {
        void *base;
        if (i == f.idle_count / 2 && f.memory != MEMORY_NONE)
            open_window(&f);
        if (i < f.idle_count)
            MPI_Win_allocate(sizeof(union word), 1, MPI_INFO_NULL, comm, &base, &f.idle[i]);
    }
    if (row->layout)
        bench_file_set_up(t, row->layout);
    return f;
}

static void tear_down(struct fixture *f)
{
    for (int i = 0; i < f->idle_count; i++)
        MPI_Win_free(&f->idle[i]);
    if (f->memory != MEMORY_NONE)
        close_window(f);
    if (f->row->layout)
        bench_file_tear_down(&f->trial);
    MPI_Group_free(&f->trial.partner);
    MPI_Type_free(&f->trial.strided);
    free(f->trial.local);
    free(f->trial.out);
    free(f->trial.in);
    free(f->idle);
}

/* Values differ from word to word and from batch to batch, and stay exact as doubles. */
static int64_t origin_value(const struct fixture *f, int64_t index)
{
    return 1 + (index + f->batch) % 1021;
}

static int64_t target_value(const struct fixture *f, int64_t index)
{
    return -1 - index - f->batch;
}

static union word word_of(const struct fixture *f, int64_t value)
{
    return f->row->real ? (union word){.real = (double)value} : (union word){.integer = value};
}

static void prepare(struct fixture *f)
{
    struct trial *t = &f->trial;
    f->batch++;
    t->first = target_value(f, 0);
    if (f->row->prepare) {
        f->row->prepare(t);
        return;
    }
    for (int i = 0; i < t->words; i++)
        t->local[i] = word_of(f, origin_value(f, i));
    if (f->row->layout)
        bench_file_prepare(t, f->row, f->trial.ranks);
    if (f->memory == MEMORY_NONE)
        return;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->rank, 0, t->window);
    for (int i = 0; i < t->words * f->stride; i++)
        t->exposed[i] = word_of(f, target_value(f, i));
    MPI_Win_unlock(t->rank, t->window);
}

static int64_t expected_at_target(const struct fixture *f, int index, long times)
{
    const enum traffic traffic = f->row->traffic;
    const int origins = traffic == TRAFFIC_CROWD  ? (f->trial.rank == 0) * f->trial.ranks
                        : traffic == TRAFFIC_RING ? 1
                                                  : f->trial.rank == 1;
    const int block = f->row->block ? f->row->block : 1, column = index % (block * f->stride);
    const int64_t before = target_value(f, index),
                  operand = origin_value(f, (index - column) / f->stride + column);
    if (!origins || column >= block || f->row->effect == EFFECT_FETCHES)
        return before;
    if (f->row->effect == EFFECT_COPIES)
        return operand;
    return before + (int64_t)times * origins * (f->row->effect == EFFECT_ADDS ? operand : 1);
}

static void verify(struct fixture *f, long times)
{
    struct trial *t = &f->trial;
    if (f->row->verify) {
        f->row->verify(t);
        return;
    }
    if (f->row->layout) {
        bench_file_verify(t, f->row, f->trial.ranks, times);
        return;
    }
    for (int i = 0; f->row->effect == EFFECT_FETCHES && t->rank == 0 && i < t->words; i++)
        t->wrong |= t->local[i].integer != target_value(f, i);
    if (f->memory == MEMORY_NONE)
        return;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->rank, 0, t->window);
    for (int i = 0; i < t->words * f->stride; i++)
        t->wrong |= t->exposed[i].integer != word_of(f, expected_at_target(f, i, times)).integer;
    MPI_Win_unlock(t->rank, t->window);
}

/* Ranks with no part in the row sleep, which leaves the cores to the two that have one. */
static void await_end_of_batch(const struct fixture *f)
{
    if (f->trial.rank == 0)
        for (int rank = 1; rank < f->trial.ranks; rank++)
            MPI_Send(NULL, 0, MPI_BYTE, rank, 1, f->trial.comm);
    for (int ended = !f->sits_out; !ended; MPI_Iprobe(0, 1, f->trial.comm, &ended, MPI_STATUS_IGNORE))
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    if (f->trial.rank != 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, f->trial.comm, MPI_STATUS_IGNORE);
    MPI_Barrier(f->trial.comm);
}

/* Returns the slowest rank's seconds. Opening and closing the surrounding epoch is not timed. */
static double run_batch(struct fixture *f, long times)
{
    struct trial *t = &f->trial;
    const struct row *row = f->row;
    const bool issues = row->traffic == TRAFFIC_ONE_WAY ? t->rank == 0 : !f->sits_out;
    const bool windowed = f->memory != MEMORY_NONE;
    const bool locks = windowed && issues && !row->synchronises;
    const bool fences = windowed && row->traffic == TRAFFIC_RING;
    prepare(f);
    MPI_Barrier(t->comm);
    if (locks) {
        MPI_Win_lock_all(0, t->window);
        MPI_Win_flush(t->target, t->window);
    }
    if (fences)
        MPI_Win_fence(0, t->window);
    MPI_Barrier(t->comm);

    t->uncounted_seconds = 0;
    double seconds = MPI_Wtime();
    if (issues)
        row->repeat(t, times);
    seconds = MPI_Wtime() - seconds - t->uncounted_seconds;

    if (locks)
        MPI_Win_unlock_all(t->window);
    if (fences)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, t->window);
    await_end_of_batch(f);
    verify(f, times);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, t->comm);
    return seconds;
}

/* Also warms up. The first batch pays for connections and page faults, so its time says nothing. */
static long fit_repetitions(struct fixture *f, const struct schedule *schedule)
{
    const long least = f->row->measure == SIZE_ATTACHMENTS ? f->trial.words : 2; /* reaches every word */
    long times = least;
    run_batch(f, times);
    double seconds = 0;
    const long fixed = schedule->repetitions ? schedule->repetitions : f->row->repetitions;
    while (!fixed && (seconds = run_batch(f, times)) < schedule->batch_seconds / 8)
        times *= 8;
    times = fixed ? fixed : (long)((double)times * schedule->batch_seconds / seconds);
    return times < least ? least : times;
}

static int compare_doubles(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static struct result time_case(const struct bench_case *what, const struct schedule *schedule)
{
    double each[MOST_BATCHES];
    struct fixture f = set_up(what);
    const long times = fit_repetitions(&f, schedule);
    for (int i = 0; i < schedule->batches; i++)
        each[i] = run_batch(&f, times) * 1e9 / (double)times;
    qsort(each, (size_t)schedule->batches, sizeof *each, compare_doubles);
    int wrong = f.trial.wrong;
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    tear_down(&f);
    return (struct result){each[schedule->batches / 2], each[0], wrong};
}

static struct result resident_memory(void)
{
    const struct row *fence = bench_rows;
    while (strcmp(fence->name, "fence") != 0)
        fence++;
    struct fixture f = set_up(&(struct bench_case){fence, MEMORY_ALLOCATED, sizeof(union word)});
    run_batch(&f, 2);

    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    const char *pages = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    double kib = pages ? strtod(pages, NULL) * (double)sysconf(_SC_PAGESIZE) / 1024 : 0;
    if (file)
        fclose(file);
    struct result result = {.wrong = f.trial.wrong || !pages};
    MPI_Reduce(&kib, &result.median, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    MPI_Reduce(&kib, &result.least, 1, MPI_DOUBLE, MPI_MIN, 0, MPI_COMM_WORLD);
    tear_down(&f);
    return result;
}

struct result bench_measure(const struct bench_case *what, const struct schedule *schedule)
{
    return what->row->repeat ? time_case(what, schedule) : resident_memory();
}
