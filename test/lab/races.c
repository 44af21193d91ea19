/* Usage: races wrong|right, on four ranks, built by mpicc --check. Each case has a race, or else mends it.
 * races.sh expects the reports to name every line that is marked as racing, and no other. */
#include <mpi-ext.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "test/mpi/expect.h"

enum { INTS = 64, FLAG = INTS - 1, NEXT = INTS - 2, TAIL = INTS - 3 };

static bool wrong;
static MPI_Win win;
static int *base, got[INTS], values[INTS] = {1, 2, 3, 4};
static volatile int sink;

#define WORLD MPI_COMM_WORLD
#define PUT(target, place) MPI_Put(values, 1, MPI_INT, target, place, 1, MPI_INT, win)
#define GET_INTO(buffer, ints) MPI_Get(buffer, ints, MPI_INT, 0, 0, ints, MPI_INT, win)

static void flush_if(bool wanted)
{
    if (wanted)
        MPI_Win_flush_all(win);
}

static void barrier(void)
{
    MPI_Win_sync(win);
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
}

static void set(int target, int place, int value)
{
    MPI_Accumulate(&value, 1, MPI_INT, target, place, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_flush(target, win);
}

static void await(int place, int value)
{
    while (((volatile int *)base)[place] != value)
        MPI_Win_sync(win);
}

/* ---- Flags */

/* Rank 1 surely finds all the data there, but it has polled a flag that does not say so. */
static void other_flag(void)
{
    if (rank == 0) {
        set(1, NEXT, 1);
        PUT(1, 0); /* races */
        flush_if(true);
        set(1, FLAG, 1);
    } else if (rank == 1) {
        usleep(20000);
        MPI_Win_sync(win);
        await(wrong ? NEXT : FLAG, 1);
        sink = base[0]; /* races */
    }
}

/* To see a put is to know of its own bytes, and of what was complete before it. */
static void put_as_flag(void)
{
    if (rank == 0) {
        PUT(1, 0); /* races */
        flush_if(!wrong);
        PUT(1, FLAG);
        flush_if(true);
    } else if (rank == 1) {
        await(FLAG, 1);
        base[FLAG] = 0;
        sink = base[0]; /* races */
    }
}

static void fetched_flag(void)
{
    if (rank == 0) {
        MPI_Accumulate(values, 1, MPI_INT, 1, FLAG, 1, MPI_INT, MPI_SUM, win); /* races */
        flush_if(true);
    } else if (rank == 1) {
        for (int seen = wrong; !seen; MPI_Win_flush(1, win))
            MPI_Fetch_and_op(NULL, &seen, MPI_INT, 1, FLAG, MPI_NO_OP, win);
        base[FLAG] = 0; /* races */
    }
}

static void queue_lock(void)
{
    for (int round = 0, me = rank + 1, none = 0, last; round < 3; round++) {
        base[NEXT] = base[FLAG] = 0;
        MPI_Win_sync(win);
        MPI_Fetch_and_op(&me, &last, MPI_INT, 0, TAIL, MPI_REPLACE, win);
        flush_if(true);
        if (last) {
            set(last - 1, NEXT, me);
            await(FLAG, 1);
        }
        PUT(1, 0); /* races */
        flush_if(!wrong);
        MPI_Compare_and_swap(&none, &me, &last, MPI_INT, 0, TAIL, win);
        MPI_Win_flush(0, win);
        while (last != me && !(sink = ((volatile int *)base)[NEXT]))
            MPI_Win_sync(win);
        if (last != me)
            set(sink - 1, FLAG, 1);
    }
}

/* ---- What MPI does not promise */

static void fetching_update(void)
{
    if (rank == 0) {
        MPI_Fetch_and_op(values, got, MPI_INT, 1, 0, MPI_SUM, win); /* races */
        (wrong ? MPI_Win_flush_local : MPI_Win_flush)(1, win);
    }
    barrier();
    if (rank == 1)
        sink = base[0]; /* races */
}

static MPI_Win other_window(void)
{
    MPI_Win other;
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, WORLD, &other);
    return other;
}

static void opening_fence(void)
{
    MPI_Win other = other_window();
    if (rank == 0)
        PUT(1, 0); /* races */
    flush_if(true);
    MPI_Win_fence(wrong ? MPI_MODE_NOPRECEDE : 0, other);
    if (rank == 1)
        sink = base[0]; /* races */
    MPI_Win_free(&other);
}

static void start_before_post(void)
{
    MPI_Win other = other_window();
    MPI_Group all;
    MPI_Win_get_group(other, &all);
    if (rank == 0)
        PUT(1, 0); /* races */
    flush_if(true);
    MPI_Win_post(all, 0, other);
    MPI_Win_start(all, 0, other);
    if (rank == 1 && wrong)
        sink = base[0]; /* races */
    MPI_Win_complete(other);
    MPI_Win_wait(other);
    if (rank == 1 && !wrong)
        sink = base[0];
    MPI_Group_free(&all);
    MPI_Win_free(&other);
}

/* ---- Collectives and messages */

/* A tree or a ring passes through ranks that give or get no data. */
static void link_ranks(int kind)
{
    const int counts[] = {1, 1, 1, 1}, ones_but_third[] = {1, 1, !wrong, 1}, places[] = {0, 1, 2, 3};
    int edges[4] = {0}, back[4] = {0};
    edges[(rank + 1) % 4] = back[(rank + 3) % 4] = 1;
    if (kind == 0)
        MPI_Bcast(got, 1, MPI_INT, wrong ? 0 : 2, WORLD);
    if (kind == 1)
        MPI_Reduce(values, got, 1, MPI_INT, MPI_SUM, wrong ? 1 : 3, WORLD);
    if (kind == 2)
        MPI_Allgatherv(values, ones_but_third[rank], MPI_INT, got, ones_but_third, places, MPI_INT, WORLD);
    if (kind == 3)
        MPI_Alltoallv(values, wrong ? back : counts, places, MPI_INT, got, wrong ? edges : counts, places,
                      MPI_INT, WORLD);
}

#define ACROSS(kind) \
    (rank == 2 && PUT(3, kind), flush_if(true), link_ranks(kind), sink = rank == 3 ? base[kind] : 0)
static void collective_order(void)
{
    ACROSS(0); /* races */
    ACROSS(1); /* races */
    ACROSS(2); /* races */
    ACROSS(3); /* races */
}

static void collective_buffers(void)
{
    int result[4];
    MPI_Request request;
    GET_INTO(got, 4); /* races */
    flush_if(!wrong);
    MPI_Allreduce(got, result, 1, MPI_INT, MPI_SUM, WORLD);            /* races */
    MPI_Scan(got, result, 1, MPI_INT, MPI_SUM, WORLD);                 /* races */
    MPI_Gather(values, 1, MPI_INT, got, 1, MPI_INT, 0, WORLD);         /* races */
    MPI_Alltoall(got, 1, MPI_INT, result, 1, MPI_INT, WORLD);          /* races */
    MPI_Reduce_scatter_block(got, result, 1, MPI_INT, MPI_SUM, WORLD); /* races */
    flush_if(true);
    MPI_Bcast_init(got, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request); /* races */
    if (!wrong)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Put(got, 1, MPI_INT, rank, 8, 1, MPI_INT, win); /* races */
    flush_if(true);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void pending_collective(void)
{
    MPI_Request request;
    MPI_Iallreduce(values, got, 1, MPI_INT, MPI_SUM, WORLD, &request); /* races */
    if (!wrong)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    sink = got[0]; /* races */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void other_buffers(void)
{
    int spare[INTS] = {0}, position = 0, *block;
    MPI_File file;
    MPI_File_open(WORLD, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Alloc_mem(sizeof got, MPI_INFO_NULL, &block);
    GET_INTO(got, 1);       /* races */
    GET_INTO(block + 1, 1); /* races */
    flush_if(!wrong);
    MPI_Pack(got, 1, MPI_INT, spare, sizeof spare, &position, WORLD);   /* races */
    MPI_Reduce_local(got, spare, 1, MPI_INT, MPI_SUM);                  /* races */
    MPI_File_write_at(file, rank, got, 1, MPI_BYTE, MPI_STATUS_IGNORE); /* races */
    MPI_Bsend(got, 1, MPI_INT, rank, 0, WORLD);                         /* races */
    MPI_Recv(spare, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Free_mem(block); /* races */
    flush_if(true);
    MPI_Buffer_detach(&block, &position);
    MPI_File_close(&file);
}

/* The put reaches its target only after that has entered the closing fence. */
static void late_put(void)
{
    int *cell;
    MPI_Win fenced;
    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, WORLD, &cell, &fenced);
    MPI_Win_fence(0, fenced);
    *cell = 1; /* races */
    if (!wrong)
        MPI_Win_fence(0, fenced);
    if (rank == 0) {
        usleep(50000);
        MPI_Put(values, 1, MPI_INT, 1, 0, 1, MPI_INT, fenced); /* races */
    }
    MPI_Win_fence(0, fenced);
    MPI_Win_free(&fenced);
}

static void derived_type(void)
{
    MPI_Datatype evens;
    MPI_Type_vector(4, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    GET_INTO(got + 3 + wrong, 1);                                                                 /* races */
    MPI_Sendrecv(got, 1, evens, 0, 0, got + 8, 1, evens, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); /* races */
    flush_if(true);
    MPI_Type_free(&evens);
}

static void pending_messages(void)
{
    MPI_Request requests[2];
    MPI_Irecv(got, 1, MPI_INT, rank, 0, WORLD, &requests[0]);  /* races */
    MPI_Isend(base, 1, MPI_INT, rank, 0, WORLD, &requests[1]); /* races */
    if (!wrong)
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    barrier();
    PUT(rank ^ 1, 0); /* races */
    sink = got[0];    /* races */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Isend(got, 1, MPI_INT, rank, 0, WORLD, requests);
    MPI_Request_free(requests);
    MPI_Recv(got + 1, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    got[0] = 0;
}

/* The sender learns that the receive was posted, and nothing of what came after that. */
static void synchronous_send(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0 && wrong)
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &request);
    if (rank == 0)
        PUT(1, 0); /* races */
    flush_if(true);
    if (rank == 0 && !wrong)
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) {
        usleep(20000);
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
        sink = base[0]; /* races */
    }
}

/* A count completes the operations that it counts, and no others. */
static void notifications(void)
{
    MPI_Win_unlock_all(win);
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2);
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        PUT(1, 0); /* races */
        flush_if(!wrong);
        MPIX_Put_notify(values, 1, MPI_INT, 1, 1, 1, MPI_INT, 0, win);
        MPIX_Get_notify(got, 1, MPI_INT, 1, 2, 1, MPI_INT, wrong, win); /* races */
    } else if (rank == 1) {
        for (MPI_Count count = 0; count < 2 - wrong;)
            MPIX_Win_get_notify_value(win, 0, &count);
        sink = base[1];
        sink = base[0]; /* races */
        base[2] = 0;    /* races */
    }
}

/* ---- The C library, and memory that goes away */

static void library(void)
{
    char text[4 * sizeof(int)] = "", copy[sizeof text];
    FILE *nowhere = fopen("/dev/null", "w");
    GET_INTO(text, 1); /* races */
    flush_if(!wrong);
    sink = (int)strlen(text);                         /* races */
    sink = strcmp(text, "a");                         /* races */
    strncpy(copy, text, sizeof copy);                 /* races */
    fprintf(nowhere, "%*d %f %s\n", 3, 1, 2.0, text); /* races */
    sink = (int)strtol(text, NULL, 10);               /* races */
    sink = !strrchr(text, 'a');                       /* races */
    sink = (int)pwrite(fileno(nowhere), text, 1, 0);  /* races */
    fwrite(text, 1, 2, nowhere);                      /* races */
    snprintf(text, sizeof text, "%d", rank);          /* races */
    fprintf(nowhere, "%.0s %p\n", text, (void *)text);
    flush_if(true);
    fclose(nowhere);
}

static void freed_buffer(void)
{
    int *buffer = malloc(sizeof got);
    GET_INTO(buffer + 8, 1); /* races */
    flush_if(!wrong);
    free(buffer); /* races */
}

static void detached(void)
{
    MPI_Win dynamic;
    MPI_Aint address = (MPI_Aint)got;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &dynamic);
    MPI_Win_attach(dynamic, got, sizeof got);
    MPI_Bcast(&address, 1, MPI_AINT, 1, WORLD);
    MPI_Win_lock_all(0, dynamic);
    if (rank == 0) {
        MPI_Accumulate(values, 1, MPI_INT, 1, address, 1, MPI_INT, MPI_SUM, dynamic); /* races */
        MPI_Fetch_and_op(NULL, got, MPI_INT, 1, address, MPI_NO_OP,
                         dynamic); /* so the sum has found its memory */
        (wrong ? MPI_Win_flush_local : MPI_Win_flush)(1, dynamic);
    }
    MPI_Barrier(WORLD);
    MPI_Win_detach(dynamic, got); /* races */
    MPI_Win_unlock_all(dynamic);
    MPI_Win_free(&dynamic);
}

static void processor_atomic(void)
{
    if (rank == 0)
        MPI_Accumulate(values, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, win); /* races */
    if (rank == 1)
        __atomic_fetch_add(&base[!wrong], 1, __ATOMIC_SEQ_CST); /* races */
}

/* ---- POSIX threads */

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static sem_t fetched;

static void *put_under_mutex(void *mutex)
{
    pthread_mutex_lock(mutex);
    PUT(1, rank); /* races */
    MPI_Win_flush(1, win);
    pthread_mutex_unlock(mutex);
    return NULL;
}

static void *get_and_post(void *unused)
{
    GET_INTO(got, 1); /* races */
    MPI_Win_flush(0, win);
    sem_post(&fetched);
    pthread_exit(unused);
}

static void get_once(void)
{
    GET_INTO(got + 1, 1);
    MPI_Win_flush(0, win);
}

static void *read_after_once(void *copy)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, get_once);
    *(int *)copy = got[1];
    return NULL;
}

static void once(void)
{
    pthread_t other;
    int copies[2];
    pthread_create(&other, NULL, read_after_once, copies);
    read_after_once(copies + 1);
    pthread_join(other, NULL);
}

static void threads(void)
{
    pthread_t made[3];
    sem_init(&fetched, 0, 0);
    for (int i = 0; i < 2; i++)
        pthread_create(&made[i], NULL, put_under_mutex, &mutexes[wrong * i]);
    pthread_create(&made[2], NULL, get_and_post, NULL);
    if (wrong)
        usleep(20000);
    else
        sem_wait(&fetched);
    values[1] = got[0]; /* races */
    for (int i = 0; i < 3; i++)
        pthread_join(made[i], NULL);
    PUT(1, rank);
}

/* ---- A shared window, whose parts lie end to end */

static void stencil(void)
{
    for (int step = 0; step < 2; step++) {
        base[0] = step; /* races */
        barrier();
        sink = rank ? base[-INTS] : 0; /* races */
        if (!wrong)
            barrier();
    }
}

/* More scattered stores than a ring holds, and only the last one races. */
static void scattered(void)
{
    for (int i = 0; i < 5000 && rank == 0; i++)
        base[INTS + i % 2 * 2] = i;
    if (rank == 0)
        base[INTS + 8] = 1; /* races */
    if (rank == 1)
        sink = base[8 + !wrong]; /* races */
}

static void c11_flags(void)
{
    int *first = base - rank * INTS;
    atomic_int *flag = (atomic_int *)&first[FLAG];
    while (atomic_load_explicit(flag, memory_order_acquire) != rank)
        continue;
    first[0]++; /* races */
    if (rank == 0) {
        atomic_store_explicit(flag, 1, memory_order_release);
        return;
    }
    if (!wrong)
        atomic_thread_fence(memory_order_release);
    atomic_fetch_add_explicit(flag, 1, memory_order_relaxed);
}

static void stored_flag(void)
{
    if (rank == 0 && !wrong)
        base[0] = 1;
    MPI_Win_sync(win);
    if (rank == 0)
        base[INTS + FLAG] = 1;
    if (rank == 0 && wrong)
        base[0] = 2; /* races */
    if (rank == 1) {
        await(FLAG, 1);
        sink = base[-INTS]; /* races */
    }
}

static void shared_mutex(void)
{
    int *first = base - rank * INTS;
    pthread_mutex_t *mutex = (pthread_mutex_t *)(first + 2);
    _Static_assert(sizeof(pthread_mutex_t) <= (INTS - 2) * sizeof(int), "it fits");
    if (rank == 0) {
        pthread_mutexattr_t options;
        pthread_mutexattr_init(&options);
        pthread_mutexattr_setpshared(&options, PTHREAD_PROCESS_SHARED);
        pthread_mutex_init(mutex, &options);
    }
    barrier();
    pthread_mutex_lock(mutex);
    ++*first;
    pthread_mutex_unlock(mutex);
}

static void run(void (*const cases[])(void), bool shared)
{
    for (; *cases; cases++) {
        (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(sizeof got, sizeof(int), MPI_INFO_NULL, WORLD,
                                                              &base, &win);
        MPI_Win_lock_all(0, win);
        memset(base, 0, sizeof got);
        barrier();
        (*cases)();
        MPI_Win_unlock_all(win);
        MPI_Win_free(&win);
    }
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_MULTIPLE);
    EXPECT(argc == 2 && ranks == 4, "give wrong or right, on four ranks");
    wrong = !strcmp(argv[1], "wrong");
    run((void (*const[])(void)){other_flag,
                                put_as_flag,
                                fetched_flag,
                                queue_lock,
                                fetching_update,
                                opening_fence,
                                start_before_post,
                                library,
                                freed_buffer,
                                detached,
                                processor_atomic,
                                collective_order,
                                collective_buffers,
                                pending_collective,
                                other_buffers,
                                late_put,
                                derived_type,
                                pending_messages,
                                synchronous_send,
                                notifications,
                                NULL},
        false);
    if (!getenv("ORIEL_NODE_SIZE"))
        run((void (*const[])(void)){stencil, scattered, c11_flags, stored_flag, shared_mutex, NULL}, true);
    run((void (*const[])(void)){threads, once, NULL}, false);
    return test_finish();
}
