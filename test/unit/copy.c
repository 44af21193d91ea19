/* Long copies, by every method that the trial tries, and at the distances that stall libc's. */
#include <stdlib.h>

#include "test/unit/suite.h"
#include "transport/node/copy.h"

enum { LEAST = 1 << NODE_COPY_LARGE_BITS, ROOM = 3 * LEAST, COPIES = 40 };

static char actual[ROOM], expected[ROOM];

/* Both ends fall anywhere in a cache line. Every third pair of buffers overlaps. */
START_TEST(does_what_memmove_does)
{
    unsigned seed = 1;
    for (int copy = 0; copy < COPIES; copy++) {
        for (size_t i = 0; i < ROOM; i++)
            actual[i] = expected[i] = (char)(rand_r(&seed) >> 8);
        const size_t size = LEAST + (size_t)rand_r(&seed) % 200, low = (size_t)rand_r(&seed) % 200;
        const size_t high = low + (copy % 3 ? size : 0) + (size_t)rand_r(&seed) % 200;
        const size_t to = copy % 2 ? low : high, from = copy % 2 ? high : low;
        node_copy(actual + to, actual + from, size);
        memmove(expected + to, expected + from, size);
        ck_assert_msg(memcmp(actual, expected, ROOM) == 0, "copy %d of %zu bytes from %zu to %zu", copy, size,
                      from, to);
    }
}
END_TEST

START_TEST(copies_at_every_distance_within_a_page)
{
    enum { PAGE = 4096, APART = 3 * PAGE, ALL = 2 * APART };
    unsigned seed = 2;
    for (size_t shift = 0; shift < 200; shift++) {
        for (size_t i = 0; i < ALL; i++)
            actual[i] = expected[i] = (char)(rand_r(&seed) >> 8);
        const size_t size = 2000 + (size_t)rand_r(&seed) % PAGE, from = (size_t)rand_r(&seed) % 200;
        const size_t to = from + shift % 50 + (shift < 150 ? APART : 0);
        ck_assert_int_eq(node_copy_stalls(actual + to, actual + from), shift % 50 >= 1 && shift % 50 <= 31);
        node_copy(actual + to, actual + from, size);
        memmove(expected + to, expected + from, size);
        ck_assert_msg(memcmp(actual, expected, ALL) == 0, "%zu bytes from %zu to %zu", size, from, to);
    }
}
END_TEST

/* Enough copies for several trials, so each method has its turns. */
START_TEST(copies_for_a_reader)
{
    enum { MOST = 16000, SPACE = MOST + 400 };
    struct trial trial = {0};
    unsigned seed = 3;
    for (int copy = 0; copy < 120; copy++) {
        for (size_t i = 0; i < 2 * (size_t)SPACE; i++)
            actual[i] = expected[i] = (char)(rand_r(&seed) >> 8);
        const size_t size = CACHE_LINE + (size_t)rand_r(&seed) % (copy % 3 ? MOST : 100);
        const size_t to = (size_t)rand_r(&seed) % 200, from = SPACE + (size_t)rand_r(&seed) % 200;
        node_copy_for_reader(&trial, actual + to, actual + from, size);
        memcpy(expected + to, expected + from, size);
        ck_assert_msg(memcmp(actual, expected, 2 * (size_t)SPACE) == 0, "%zu bytes from %zu to %zu", size,
                      from, to);
    }
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("copy");
    tcase_set_timeout(cases, 30);
    tcase_add_test(cases, does_what_memmove_does);
    tcase_add_test(cases, copies_at_every_distance_within_a_page);
    tcase_add_test(cases, copies_for_a_reader);
    return run_cases("copy", cases);
}
