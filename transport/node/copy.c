/* Which instructions suit a long copy differs between processors, between sizes, and with how far away its
 * reader is, by up to three times. So they are now and then all timed on the program's own copies. */
#include "transport/node/copy.h"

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

typedef void method(char *to, const char *from, size_t size);

static void copy_by(method *copy_lines, char *to, const char *from, size_t size)
{
    const size_t head = -(uintptr_t)to % CACHE_LINE, done = size - (size - head) % CACHE_LINE;
    memcpy(to, from, head);
    if (node_copy_stalls(to, from) && (copy_lines == by_library || copy_lines == by_string))
        copy_lines = by_vectors;
    copy_lines(to + head, from + head, done - head);
    memcpy(to + done, from + done, size - done);
}
#endif

void node_copy_large(char *to, const char *from, size_t size)
{
#ifdef __x86_64__
    static method *const methods[] = {by_library, by_string, by_vectors, past_the_cache};
    static _Thread_local struct trial trials[TRIAL_CLASSES];
    const bool apart = (uintptr_t)to - (uintptr_t)from >= size && (uintptr_t)from - (uintptr_t)to >= size;
    if (apart && __builtin_cpu_supports("avx2")) {
        struct trial *trial = trial_for(trials, size, NODE_COPY_LARGE_BITS);
        /* Where the string instruction stalls, there is little to choose from. */
        const bool tried = size >> NODE_COPY_LARGE_BITS && !node_copy_stalls(to, from);
        const struct trial_turn turn = tried ? trial_begin(trial, COUNT_OF(methods)) : (struct trial_turn){0};
        copy_by(methods[turn.method], to, from, size);
        trial_end(trial, turn, size);
        return;
    }
#endif
    memmove(to, from, size);
}

/* Between cores that share no cache, taking each line from the reader costs more than a way through memory.
 * That way counts three times, since the writer's clock does not show the reader's wait for memory. */
void node_copy_for_reader(struct trial *trial UNUSED, char *to, const char *from, size_t size)
{
#ifdef __x86_64__
    static method *const methods[] = {by_library, past_the_cache};
    if (__builtin_cpu_supports("avx2")) {
        const struct trial_turn turn = trial_begin(trial, COUNT_OF(methods));
        copy_by(methods[turn.method], to, from, size);
        trial_end(trial, turn, turn.method ? size / 3 : size);
        return;
    }
#endif
    memcpy(to, from, size);
}
