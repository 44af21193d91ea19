/* This process's place in the job, and the launcher's key-value exchange. Every file of the library starts
 * from it, so it also brings the common parts of the C library, and the thresholds. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/tuning.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
/* In a function whose last named parameter is a format: fills an array with its text. */
#define FORMAT_INTO(array, format)                                 \
    do {                                                           \
        va_list arguments_;                                        \
        va_start(arguments_, format);                              \
        (void)vsnprintf(array, sizeof(array), format, arguments_); \
        va_end(arguments_);                                        \
    } while (0)

/* A parameter that only the type of a callback, or the standard, asks for. */
#define UNUSED __attribute__((unused))

struct runtime_job {
    int rank, size;
    int peer_count; /* the job's ranks, and the guests of peers.h */
    uint64_t name;  /* random; 0 until peer_self is first called */
    int appnum, universe_size;
    int host_count;
    int node_count;              /* ORIEL_NODE_SIZE may cut a host into several nodes */
    int node_rank, node_size;    /* among the ranks of this node */
    int *node_of;                /* [peer_count]: the job's own are numbered from 0 in order of lowest rank */
    const int *node_peers;       /* [node_size]: this node's ranks, ascending */
    int spare_processors;        /* of this host, once each of the job's ranks has one */
    _Atomic bool oversubscribed; /* the processes of this host cannot have a processor each */
    bool exchange_times_out;     /* so ranks must come to each runtime_exchange but the first together */
    bool spawned;
    _Atomic bool watched;                /* mpiexec wants to hear of long waits */
    void *(*_Atomic on_inquiry)(void *); /* gets a thread when mpiexec asks where this rank is */
    const char *host;
};

extern struct runtime_job runtime_job;

/* Nanoseconds on the monotonic clock. */
static inline uint64_t runtime_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Joins the launcher's job, or makes a job of one rank. Failure is fatal. */
void runtime_start(void);
/* Tells the launcher that this rank may exit. Does nothing a second time, or in a child of the rank. */
void runtime_finish(void);

/* From now on a crash prints a backtrace, unless the program has a handler for its signal. */
void runtime_catch_crashes(void);

/* A rank's place in a tree of so many, whose root is rank 0. */
struct runtime_tree {
    int parent, first_child, children;
};
struct runtime_tree runtime_tree(int rank, int size);

/* Lets the calling thread run on every processor that the job has on this host. */
void runtime_unbind_thread(void);

/* These go round code that starts threads. Those take none of the program's signals, and get a modest stack
 * however large `ulimit -s` is, since that much address space may not be had under `ulimit -v`. */
struct runtime_thread_defaults {
    sigset_t mask;
    size_t stack;
};
struct runtime_thread_defaults runtime_begin_threads(void);
void runtime_end_threads(const struct runtime_thread_defaults *before);

/* What a rank published before runtime_exchange, a barrier over the job, every rank can look up after it. */
void runtime_publish(const char *key, const void *value, size_t size);
void runtime_exchange(void);
/* Returns the value's size. A missing value, or one larger than capacity, is fatal. */
size_t runtime_lookup(int peer, const char *key, void *value, size_t capacity);

/* Puts a question of launcher.h to Oriel's mpiexec, and waits. False if the answer says why not. */
bool runtime_ask(const char *question, size_t size, char *answer, size_t capacity);

/* The same in all processes that share a kernel and its loopback interface. */
uint64_t runtime_machine_id(void);
/* The same in those of them that may share memory: one user's, on what their launchers take for one host. */
uint64_t runtime_host_id(void);
uint64_t runtime_random(void);
/* FNV-1a. */
uint64_t runtime_hash(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the whole job with that exit status. The user sees the cause once, with this rank and its host. */
_Noreturn void runtime_abort(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define runtime_fatal(...) runtime_abort(1, __VA_ARGS__)
/* Call before giving up on a peer that has vanished, so that the launcher reports the peer and not us. */
void runtime_await_verdict(void);
void runtime_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The bytes that can still be touched before the kernel kills, and a sentence on what limits them. */
uint64_t runtime_memory_available(const char **limit);
/* The soft limit of getrlimit. */
uint64_t runtime_limit(unsigned resource);

/* For bookkeeping, where no caller could recover: running out of memory ends the job. Never NULL. */
void *runtime_alloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull)); /* zeroed */
void *runtime_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
