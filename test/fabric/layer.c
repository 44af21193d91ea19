/* Tests transport/fabric/fabric.h with nothing above it. Each rank works on itself and on its right
 * neighbour. */
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "transport/fabric/fabric.h"

#define EXPECT(condition) ((condition) ? (void)0 : runtime_fatal("line %d: %s", __LINE__, #condition))
#define UNTIL(condition)           \
    while (!(condition)) {         \
        if (!fabric_poll(receive)) \
            sched_yield();         \
    }

enum { RANKS_MOST = 8, BYTES = (1 << 20) + 13, PACKETS = 300, ADDS = 500 };

static struct exposed {
    uint64_t sum, word;
    double vector[300];
    unsigned char bytes[2][BYTES];
} exposed;
static struct remote {
    struct exposed *memory;
    struct fabric_key key;
} remotes[RANKS_MOST];
static unsigned char source[BYTES], copy[BYTES];
static size_t received[RANKS_MOST], barrier_packets, finishes;
static int rank, ranks;

static size_t packet_size(size_t number)
{
    return number % 7 == 0 ? FABRIC_PACKET_MOST - number : 2 + number % 120;
}

static void receive(int peer, const void *packet, size_t size)
{
    const unsigned char *bytes = packet;
    EXPECT((uintptr_t)packet % 8 == 0);
    if (size == 1) {
        barrier_packets++;
        return;
    }
    size_t number = received[peer]++;
    EXPECT(size == packet_size(number) && bytes[0] == peer && bytes[size - 1] == (number & 0xff));
}

static void send_packet(int peer, size_t size, size_t number)
{
    unsigned char *packet;
    UNTIL((packet = fabric_packet_take()));
    memset(packet, (int)number, size);
    packet[0] = (unsigned char)rank;
    UNTIL(fabric_packet_send(peer, packet, size));
}

/* Twice over, since a bare count would take a fast rank's next packet for a slow rank's. */
static void barrier(void)
{
    static size_t expected;
    for (int round = 0; round < 2; round++) {
        for (int peer = 0; peer < ranks; peer++)
            send_packet(peer, 1, 0);
        expected += (size_t)ranks;
        UNTIL(barrier_packets >= expected && fabric_packets_sent());
    }
}

static void test_packets(void)
{
    for (size_t number = 0; number < PACKETS; number++)
        for (int peer = 0; peer < ranks; peer++)
            send_packet(peer, packet_size(number), number);
    for (int peer = 0; peer < ranks; peer++)
        UNTIL(received[peer] == PACKETS);
}

static void count_finish(struct fabric_group *group)
{
    EXPECT(group->pending == 0);
    finishes++;
}

static void test_transfers(int peer, struct fabric_group *group)
{
    const size_t sizes[] = {1, 8, 64, 65, 200, 4096, 4097, 16384, 16385, 70000, BYTES};
    const struct remote *to = &remotes[peer];
    uint64_t address = (uintptr_t)to->memory->bytes[peer == rank];
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        static size_t salt;
        size_t size = sizes[i], finishes_before = finishes;
        salt++;
        for (size_t at = 0; at < size; at++)
            copy[at] = source[at] = (unsigned char)(at % 251 + salt);
        UNTIL(fabric_write(peer, copy, size, address, &to->key, group));
        if (size <= fabric_traits.copied_bytes)
            memset(copy, 0, size);
        UNTIL(group ? group->pending == 0 : fabric_is_quiet());
        EXPECT(peer != rank || memcmp(exposed.bytes[1], source, size) == 0);
        memset(copy, 0, size);
        UNTIL(fabric_read(peer, copy, size, address, &to->key, group));
        UNTIL(group ? group->pending == 0 : fabric_is_quiet());
        EXPECT(memcmp(copy, source, size) == 0);
        EXPECT(finishes == finishes_before + (group ? 2 : 0));
    }
}

static void issue(int peer, const void *address, struct fabric_atomic atomic, struct fabric_group *group)
{
    UNTIL(fabric_atomic(peer, &atomic, (uintptr_t)address, &remotes[peer].key, group));
}

static void test_atomics(int right)
{
    struct fabric_group group = {0};
    for (uint64_t i = 1; i <= ADDS; i++)
        issue(0, &remotes[0].memory->sum,
              (struct fabric_atomic){FABRIC_SUM, FABRIC_UINT64, 1, &i, NULL, NULL}, i % 3 ? NULL : &group);
    uint64_t *word = &remotes[right].memory->word, zero = 0, five = 5, six = 6, old[4] = {9, 9, 9, 9};
    const struct fabric_atomic steps[] = {
        {FABRIC_COMPARE_SWAP, FABRIC_UINT64, 1, &five, &zero, &old[0]},
        {FABRIC_COMPARE_SWAP, FABRIC_UINT64, 1, &six, &zero, &old[1]},
        {FABRIC_SUM, FABRIC_UINT64, 1, &six, NULL, &old[2]},
        {FABRIC_READ, FABRIC_UINT64, 1, NULL, NULL, &old[3]},
    };
    for (int i = 0; i < 4; i++) {
        issue(right, word, steps[i], NULL);
        UNTIL(fabric_is_quiet());
    }
    EXPECT(group.pending == 0 && old[0] == 0 && old[1] == 5 && old[2] == 5 && old[3] == 11);

    double halves[300];
    size_t count = fabric_atomic_most(FABRIC_SUM, FABRIC_DOUBLE, false);
    count = count < 300 ? count : 300;
    for (size_t i = 0; i < count; i++)
        halves[i] = 0.5;
    issue(right, remotes[right].memory->vector,
          (struct fabric_atomic){FABRIC_SUM, FABRIC_DOUBLE, count, halves, NULL, NULL}, NULL);
    memset(halves, 0, sizeof halves);
    UNTIL(fabric_is_quiet());
    barrier();
    EXPECT(exposed.vector[count - 1] == 0.5);
    EXPECT(rank != 0 || exposed.sum == (uint64_t)ranks * ADDS * (ADDS + 1) / 2);
    EXPECT(fabric_atomic_most(FABRIC_BXOR, FABRIC_DOUBLE, false) == 0);
}

/* Where a provider has few registrations, large transfers must go on without one. */
static void test_without_registrations(int right)
{
    struct fabric_region *regions[200];
    struct fabric_key key;
    size_t count = 0;
    while (count < 200 && (regions[count] = fabric_register(source + count, 1, &key)))
        count++;
    test_transfers(right, NULL);
    while (count > 0)
        fabric_deregister(regions[--count]);
}

static void test_fork(int right)
{
    pid_t child = fork();
    if (child == 0)
        exit(source[0] == copy[0] ? 0 : 1);
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    test_transfers(right, NULL);
}

/* Rank 0 serves its peers from the helper's loop alone, and must really sleep while they do. */
static void test_sleep(void)
{
    if (rank != 0) {
        nanosleep(&(struct timespec){.tv_nsec = 200 * 1000 * 1000}, NULL);
        uint64_t one = 1;
        issue(0, &remotes[0].memory->word,
              (struct fabric_atomic){FABRIC_SUM, FABRIC_UINT64, 1, &one, NULL, NULL}, NULL);
        UNTIL(fabric_is_quiet());
        send_packet(0, packet_size(PACKETS), PACKETS);
        return;
    }
    fabric_interrupt();
    size_t rounds = 0;
    for (int peer = 1; peer < ranks; peer++)
        for (; received[peer] == PACKETS; rounds++)
            if (!fabric_poll(receive) && fabric_prepare_sleep())
                fabric_sleep();
    EXPECT(rounds < 5000);
}

static size_t count_entries(const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return (size_t)count;
}

static void on_signal(int number)
{
    (void)number;
}

static void open_leaving_process_alone(void)
{
    signal(SIGINT, on_signal);
    signal(SIGSEGV, SIG_DFL);
    setenv("FI_OFI_RXM_DATA_AUTO_PROGRESS", "1", 1);
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    size_t variables = 0, threads = count_entries("/proc/self/task");
    while (environ[variables])
        variables++;
    fabric_open();
    sched_getaffinity(0, sizeof after, &after);
    EXPECT(CPU_EQUAL(&before, &after));
    EXPECT(signal(SIGINT, SIG_DFL) == on_signal && signal(SIGSEGV, SIG_DFL) == SIG_DFL);
    EXPECT(environ[variables - 1] && !environ[variables] && getenv("FI_OFI_RXM_DATA_AUTO_PROGRESS"));
    EXPECT(count_entries("/proc/self/task") == threads);
}

/* The argument is "software" or "hardware", for what the traits must say. */
int main(int argc, char **argv)
{
    runtime_start();
    rank = runtime_job.rank;
    ranks = runtime_job.size;
    EXPECT(argc == 2 && ranks <= RANKS_MOST);
    open_leaving_process_alone();
    bool software = strcmp(argv[1], "software") == 0;
    EXPECT(fabric_traits.open && fabric_traits.software == software && fabric_traits.copied_bytes >= 64);
    EXPECT(fabric_traits.cpu_atomics || !software);

    struct remote self = {.memory = &exposed};
    EXPECT(fabric_register(&exposed, sizeof exposed, &self.key));
    runtime_publish("remote", &self, sizeof self);
    runtime_exchange();
    for (int peer = 0; peer < ranks; peer++)
        runtime_lookup(peer, "remote", &remotes[peer], sizeof self);

    int right = (rank + 1) % ranks;
    struct fabric_group group = {.finished = count_finish};
    test_packets();
    test_transfers(right, NULL);
    test_transfers(right, &group);
    test_transfers(rank, NULL);
    test_atomics(right);
    test_without_registrations(right);
    test_fork(right);
    barrier();
    test_sleep();
    barrier();
    runtime_exchange();
    fabric_close();
    runtime_finish();
    return 0;
}
