/* What the library needs to know of the compiler and the processor. It brings the floor below with it. */
#pragma once

#include "runtime/counters.h"
#include "runtime/descriptors.h"
#include "runtime/peers.h"
#include "runtime/settings.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local
#define ALWAYS_INLINED __attribute__((always_inline)) inline
#define OUT_OF_LINE __attribute__((noinline))
/* A variable that the short paths reach without the dynamic linker's table. */
#define HIDDEN __attribute__((visibility("hidden")))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* A condition that always holds. The test build checks it, and a user's build only compiles it. */
#ifdef ORIEL_INVARIANTS
#include <assert.h>
#define INVARIANT(condition) assert(condition)
#define TEST_BUILD true
#else
#define INVARIANT(condition) ((void)sizeof(condition))
#define TEST_BUILD false
#endif

enum { CACHE_LINE = 64 };

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* One turn of a spinning loop. */
static inline void machine_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
