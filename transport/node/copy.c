/* Copies that outgrow a core's cache. Which instructions suit them differs between processors, and on one
 * between sizes, by up to a half. So each thread now and then times them all on the program's own copies. */
#include "transport/node/copy.h"

#include "transport/node/trial.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Each takes whole cache lines, to the start of one. */
static void by_library(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}

static void by_string(char *to, const char *from, size_t size) // NOLINT(readability-non-const-parameter)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

#define BY_VECTORS(name, store)                                                               \
    __attribute__((target("avx2"))) static void name(char *to, const char *from, size_t size) \
    {                                                                                         \
        for (const char *end = to + size; to < end; to += CACHE_LINE, from += CACHE_LINE) {   \
            store((void *)to, _mm256_loadu_si256((const void *)from));                        \
            store((void *)(to + 32), _mm256_loadu_si256((const void *)(from + 32)));          \
        }                                                                                     \
        _mm_sfence(); /* a release orders later stores behind all but streaming ones */       \
    }
BY_VECTORS(by_vectors, _mm256_store_si256)
BY_VECTORS(past_the_cache, _mm256_stream_si256)

static void (*const methods[])(char *, const char *, size_t) = {by_library, by_string, by_vectors,
                                                                past_the_cache};

static void copy_lines(char *to, const char *from, size_t size)
{
    static _Thread_local struct trial trials[TRIAL_CLASSES];
    struct trial *trial = trial_for(trials, size + 2 * CACHE_LINE, NODE_COPY_LARGE_BITS);
    const struct trial_turn turn = trial_begin(trial, COUNT_OF(methods));
    methods[turn.method](to, from, size);
    trial_end(trial, turn, size);
}
#endif

void node_copy_large(char *to, const char *from, size_t size)
{
#ifdef __x86_64__
    const bool apart = (uintptr_t)to - (uintptr_t)from >= size && (uintptr_t)from - (uintptr_t)to >= size;
    if (apart && __builtin_cpu_supports("avx2")) {
        const size_t head = -(uintptr_t)to % CACHE_LINE, done = size - (size - head) % CACHE_LINE;
        memcpy(to, from, head);
        (node_copy_stalls(to, from) ? by_vectors : copy_lines)(to + head, from + head, done - head);
        memcpy(to + done, from + done, size - done);
        return;
    }
#endif
    memmove(to, from, size);
}
