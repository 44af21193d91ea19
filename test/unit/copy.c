/* Large copies, by every method that the trial tries. */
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

int main(void)
{
    TCase *cases = tcase_create("copy");
    tcase_set_timeout(cases, 30);
    tcase_add_test(cases, does_what_memmove_does);
    return run_cases("copy", cases);
}
