/* The node's ring: order, wrapping, fullness, and several senders at once. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "test/unit/suite.h"
#include "transport/node/ring.h"

enum { SENDERS = 3, MESSAGES = 20000 };

static struct ring ring;

/* Mostly small, with every size around the inline limit and now and then the largest. */
static size_t size_of(unsigned sender, unsigned number)
{
    const unsigned mixed = (number * 2654435761U + sender * 40503U) >> 8;
    return mixed % 16 == 0 ? AM_MOST - mixed / 16 % 9000 : mixed / 16 % (2 * AM_INLINE);
}

static bool try_send(struct ring_sender *sender, unsigned from, unsigned number, size_t size)
{
    char *room = ring_reserve(sender, size);
    if (room) {
        memset(room, (int)(number + from), size);
        ring_publish(sender, from, number % AM_KINDS, size);
    }
    return room;
}

/* Gives how many messages were not what their sender sent next. */
static unsigned drain(uint64_t *position, unsigned *numbers, size_t (*size_for)(unsigned, unsigned))
{
    unsigned wrong = 0;
    for (const struct ring_cell *cell; (cell = ring_peek(&ring, *position)); ring_release(&ring, *position)) {
        char *message;
        const unsigned number = numbers[cell->sender]++;
        const size_t size = cell->size;
        *position = ring_advance(&ring, *position, size, &message);
        wrong += size != size_for(cell->sender, number) || cell->kind != number % AM_KINDS ||
                 (uintptr_t)message % 8 ||
                 (size && (message[0] != (char)(number + cell->sender) ||
                           memcmp(message, message + 1, size - 1) != 0));
    }
    return wrong;
}

static void *send_all(void *argument)
{
    const unsigned from = *(unsigned *)argument;
    struct ring_sender sender = {.ring = &ring};
    for (unsigned number = 0; number < MESSAGES; number++)
        while (!try_send(&sender, from, number, size_of(from, number)))
            sched_yield();
    return NULL;
}

START_TEST(keeps_each_senders_order)
{
    pthread_t threads[SENDERS];
    unsigned names[SENDERS], numbers[SENDERS] = {0}, wrong = 0;
    for (unsigned i = 0; i < SENDERS; i++) {
        names[i] = i;
        pthread_create(&threads[i], NULL, send_all, &names[i]);
    }
    for (uint64_t position = 0; ring_cells(position) < (uint64_t)SENDERS * MESSAGES; sched_yield())
        wrong += drain(&position, numbers, size_of);
    for (unsigned i = 0; i < SENDERS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_uint_eq(numbers[i], MESSAGES);
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(refuses_when_cells_or_lines_run_out)
{
    const size_t size = _i ? 64 * CACHE_LINE : 8;
    struct ring_sender sender = {.ring = &ring};
    unsigned sent = 0;
    while (try_send(&sender, 0, sent, size))
        sent++;
    ck_assert_uint_eq(sent, _i ? RING_LINES / 64 : RING_CELLS);
    char *message;
    const uint64_t first = ring_advance(&ring, 0, size, &message);
    ck_assert(!ring_reached(&sender, first));
    ring_release(&ring, first);
    ck_assert(ring_reached(&sender, first));
    ck_assert(!ring_reached(&sender, sender.last));
    ck_assert(try_send(&sender, 0, sent, size));
    ck_assert(!try_send(&sender, 0, sent, size));
}
END_TEST

START_TEST(survives_the_wrap_of_its_counters)
{
    uint64_t position = UINT64_MAX - ((uint64_t)1000 << RING_LINE_BITS) - 5000;
    for (uint64_t back = 1; back <= RING_CELLS; back++) {
        const uint64_t earlier = position - (back << RING_LINE_BITS);
        ring.cells[ring_cells(earlier) % RING_CELLS].lap = ring_lap(earlier);
    }
    ring.head = ring.tail = position;
    struct ring_sender sender = {&ring, position, position};
    unsigned received = 0, wrong = 0;
    for (unsigned number = 0; number < 3000; number++)
        while (!try_send(&sender, 0, number, size_of(0, number)))
            wrong += drain(&position, &received, size_of);
    ck_assert_uint_eq(wrong + drain(&position, &received, size_of), 0);
    ck_assert_uint_eq(received, 3000);
    ck_assert(ring_reached(&sender, sender.last));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("ring");
    tcase_set_timeout(cases, 30);
    tcase_add_test(cases, keeps_each_senders_order);
    tcase_add_loop_test(cases, refuses_when_cells_or_lines_run_out, 0, 2);
    tcase_add_test(cases, survives_the_wrap_of_its_counters);
    return run_cases("ring", cases);
}
