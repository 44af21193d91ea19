/* The steps that the checks between two ranks have in common. */
#include "tools/info/selftest/parts.h"

#include <string.h>

enum { PATTERNS = 65521, TAG_BEGIN = 1, TAG_END };

void window_lock(const struct window *window, int rank)
{
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window->handle);
}

void window_unlock(const struct window *window, int rank)
{
    MPI_Win_unlock(rank, window->handle);
}

void window_fill(const struct window *window, size_t at, const void *bytes, size_t size)
{
    watch_pair(ACTING, layout.rank, layout.rank);
    window_lock(window, layout.rank);
    if (bytes)
        memcpy((char *)window->base + at, bytes, size);
    else
        memset((char *)window->base + at, 0, size);
    window_unlock(window, layout.rank);
}

static void pass_word(int to, int from, int tag)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, to, tag, NULL, 0, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void pair_begin(const struct pair *pair)
{
    watch_pair(AWAITING_PEER, layout.rank, pair->target);
    pass_word(pair->source, pair->target, TAG_BEGIN);
    watch_pair(ACTING, layout.rank, pair->target);
}

void pair_end(const struct pair *pair)
{
    watch_pair(AWAITING_PEER, pair->source, layout.rank);
    pass_word(pair->target, pair->source, TAG_END);
}

static uint64_t scramble(uint64_t number)
{
    for (int i = 0; i < 2; i++)
        number = (number ^ number >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return number >> 32;
}

/* Each is a stretch of one table of noise, so that filling and comparing run at the speed of memory. */
const unsigned char *pair_pattern(const struct pair *pair, int rank, int purpose)
{
    static unsigned char *noise;
    if (!noise) {
        noise = allocate(BULK_BYTES + PATTERNS, 1);
        for (size_t i = 0; i < BULK_BYTES + PATTERNS; i++)
            noise[i] = (unsigned char)scramble(i);
    }
    return noise + scramble((uint64_t)pair->round << 32 | (uint64_t)rank << 8 | (uint64_t)purpose) % PATTERNS;
}

void expect_bytes(int origin, int target, const char *what, const unsigned char *expected,
                  const unsigned char *found, size_t size)
{
    if (!memcmp(expected, found, size))
        return;
    for (size_t at = 0; at < size; at++) {
        const unsigned char byte = found[at];
        if (byte != expected[at]) {
            watch_fail(origin, 0, target, "byte %zu of %s: expected 0x%02x, found 0x%02x", at, what,
                       expected[at], byte);
            return;
        }
    }
    watch_fail(origin, 0, target, "%s: expected them complete, found them still changing", what);
}
