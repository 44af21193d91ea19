/* Tests transport/fabric/fabric.h with nothing above it. Each rank works on itself and on its right
 * neighbour. Alone it is a job of one rank; test/fabric/providers.sh starts it with more, on each provider.
 */
#include <arpa/inet.h>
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

enum { RANKS_MOST = 12, BYTES = (1 << 20) + 13, PACKETS = 300, ADDS = 500, STEPS = 3000, VECTOR = 2048 };
/* Sizes that mark a packet. That of a barrier is too long to inject: it has left once it counts as sent. */
enum { BARRIER_BYTES = 5000, FILLER_BYTES = FABRIC_PACKET_MOST - 1 };

static struct exposed {
    uint64_t sum, word, ordered, late;
    double vector[VECTOR];
    unsigned char bytes[2][BYTES];
} exposed;
static struct remote {
    struct exposed *memory;
    struct fabric_key key;
    pid_t process;
} remotes[RANKS_MOST];
static unsigned char source[BYTES], copy[BYTES];
static size_t received[RANKS_MOST], barrier_packets, filler_packets, finishes;
static bool efa;
static int rank, ranks;
static bool connected, has_atomics, integers_only;

static size_t packet_size(size_t number)
{
    return number % 7 == 0 ? FABRIC_PACKET_MOST - number : 2 + number % 120;
}

static void receive(int peer, const void *packet, size_t size)
{
    const unsigned char *bytes = packet;
    EXPECT((uintptr_t)packet % 8 == 0);
    if (size == BARRIER_BYTES) {
        barrier_packets++;
        return;
    }
    if (size == 0 || size == FILLER_BYTES) {
        filler_packets++;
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
            send_packet(peer, BARRIER_BYTES, 0);
        expected += (size_t)ranks;
        UNTIL(barrier_packets >= expected && fabric_packets_sent());
    }
}

static int sockets_before;

static int count_connected_sockets(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++) {
        struct sockaddr_in address = {0};
        count += getpeername(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
                 address.sin_family == AF_INET;
    }
    return count;
}

static void test_packets(void)
{
    for (size_t number = 0; number < PACKETS; number++)
        for (int peer = 0; peer < ranks; peer++)
            send_packet(peer, packet_size(number), number);
    for (int peer = 0; peer < ranks; peer++)
        UNTIL(received[peer] == PACKETS);
}

/* All ranks have just called each other at once. One connection of each pair must be left, and both ends of
 * the rank's own. */
static void expect_one_connection_each(void)
{
    for (int polls = 0, sockets = 0; sockets != ranks + 1; polls++) {
        EXPECT(polls < 5000);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        fabric_poll(receive);
        sockets = count_connected_sockets() - sockets_before;
    }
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

    static double halves[VECTOR];
    size_t count = fabric_atomic_most(FABRIC_SUM, FABRIC_DOUBLE, false);
    count = count < VECTOR ? count : VECTOR;
    for (size_t i = 0; i < count; i++)
        halves[i] = 0.5;
    EXPECT((count == 0) == integers_only);
    if (count)
        issue(right, remotes[right].memory->vector,
              (struct fabric_atomic){FABRIC_SUM, FABRIC_DOUBLE, count, halves, NULL, NULL}, NULL);
    memset(halves, 0, sizeof halves);
    UNTIL(fabric_is_quiet());
    barrier();
    EXPECT(!count || exposed.vector[count - 1] == 0.5);
    EXPECT(rank != 0 || exposed.sum == (uint64_t)ranks * ADDS * (ADDS + 1) / 2);
    EXPECT(fabric_atomic_most(FABRIC_BXOR, FABRIC_DOUBLE, false) == 0);
}

/* Pipelines atomics on one word. Each changes it in a way that does not commute with its neighbours, or reads
 * it, so any that overtakes another shows in a result. */
static void test_atomic_order(int right, bool fetching)
{
    static uint64_t seen[STEPS], expected[STEPS];
    static uint64_t value;
    const enum fabric_op ops[] = {FABRIC_SUM, integers_only ? FABRIC_SUM : FABRIC_BXOR, FABRIC_COMPARE_SWAP,
                                  FABRIC_READ};
    uint64_t *word = &remotes[right].memory->ordered, random = 1;
    for (size_t i = 0; i < STEPS; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        enum fabric_op op = ops[(random >> 40) % (fetching ? 4 : 2)];
        bool fetch = op >= FABRIC_READ || (fetching && random >> 63);
        seen[i] = 0;
        expected[i] = fetch ? value : 0;
        issue(right, word,
              (struct fabric_atomic){op, FABRIC_UINT64, 1, &random, &value, fetch ? &seen[i] : NULL}, NULL);
        if (op != FABRIC_READ)
            value = op == FABRIC_SUM ? value + random : op == FABRIC_BXOR ? value ^ random : random;
    }
    UNTIL(fabric_is_quiet());
    uint64_t last;
    issue(right, word, (struct fabric_atomic){FABRIC_READ, FABRIC_UINT64, 1, NULL, NULL, &last}, NULL);
    UNTIL(fabric_is_quiet());
    EXPECT(last == value && memcmp(seen, expected, sizeof seen) == 0);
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

/* Every port of this process must be on loopback. Returns 0 if it has none. */
static in_port_t own_port(void)
{
    in_port_t port = 0;
    for (int fd = 0; fd < 256; fd++) {
        int listens = 0;
        struct sockaddr_in address = {0};
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (!listens || getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
            address.sin_family == AF_UNIX)
            continue;
        EXPECT(address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
        port = address.sin_port;
    }
    return port;
}

/* Strangers at our own port: silent, brief, noisy, and four that begin like the tcp provider and then stop or
 * stray. Each comes twice, and hangs up the second time. The others stay for the tests that follow. */
static void test_strangers(int right)
{
    static const unsigned char greeting[64] = {3, 0, 0, 32}; /* version, type, and the size of what follows */
    static const struct {
        const void *bytes;
        size_t size;
    } visits[] = {{"", 0},        {"GET /\r\n", 7}, {source + 100, 4096}, {greeting, 16},
                  {greeting, 32}, {greeting, 48},   {greeting, 64}};
    struct sockaddr_in address = {AF_INET, own_port(), {htonl(INADDR_LOOPBACK)}, {0}};
    for (size_t i = 0; address.sin_port && i < 2 * sizeof visits / sizeof *visits; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        EXPECT(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
        EXPECT(send(fd, visits[i / 2].bytes, visits[i / 2].size, 0) == (ssize_t)visits[i / 2].size);
        if (i % 2)
            close(fd);
        for (int polls = 0; polls < 3; polls++) {
            nanosleep(&(struct timespec){.tv_nsec = 1500000}, NULL);
            fabric_poll(receive);
        }
    }
    test_transfers(right, NULL);
}

/* Rank 0 serves its peers from the helper's loop alone, and must really sleep while they do. */
static void test_sleep(void)
{
    if (rank != 0) {
        nanosleep(&(struct timespec){.tv_nsec = 200 * 1000 * 1000}, NULL);
        uint64_t one = 1;
        if (has_atomics)
            issue(0, &remotes[0].memory->word,
                  (struct fabric_atomic){FABRIC_SUM, FABRIC_UINT64, 1, &one, NULL, NULL}, NULL);
        else
            UNTIL(fabric_write(0, &one, sizeof one, (uintptr_t)&remotes[0].memory->word, &remotes[0].key,
                               NULL));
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

/* efa tells a target nothing of the atomics that it serves. Once one has had to wait, a poll must report
 * traffic all the same, or the helper's naps would grow. This comes first, so that nothing else is under way.
 */
static void test_late_atomic_is_noticed(void)
{
    const struct fabric_atomic add = {FABRIC_SUM, FABRIC_UINT64, 1, &(uint64_t){1}, NULL, NULL};
    if (rank == 1) /* the first is accepted only once its target has answered */
        issue(0, &remotes[0].memory->late, add, NULL);
    UNTIL(fabric_is_quiet());
    barrier();
    runtime_exchange();
    if (rank == 1)
        issue(0, &remotes[0].memory->late, add, NULL);
    for (int polls = 0; rank == 1 && polls < 2; polls++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000 * 1000}, NULL);
        fabric_poll(receive);
    }
    runtime_exchange();
    for (bool noticed = false; rank == 0 && !(noticed && exposed.late == 2); sched_yield())
        noticed |= fabric_poll(receive);
    UNTIL(fabric_is_quiet());
    runtime_exchange();
}

/* What a kill would leave of the shm provider, by itself or beneath efa. */
static bool maps_named_memory(void)
{
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "re");
    EXPECT(maps);
    while (fgets(line, sizeof line, maps)) {
        const char *name = strstr(line, " /dev/shm/"); /* a directory there is PMIx's, by TMPDIR */
        found |= name && !strchr(name + strlen(" /dev/shm/"), '/') && !strstr(name, "(deleted)");
    }
    fclose(maps);
    return found;
}

static bool is_stopped(pid_t process)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", process);
    FILE *file = fopen(text, "re");
    EXPECT(file && fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, ") T ");
}

/* Sends until the refusals last, and returns how many went. The kernel's socket buffers take the first: up
 * to 36 MB, and without rxm an empty packet is 24 bytes of that. */
static size_t fill_with_packets(int peer, size_t size, void **unsent)
{
    size_t sent = 0;
    for (int refusals = 0; refusals < 100; refusals++) {
        for (; fabric_packet_send(peer, *unsent, size); refusals = 0) {
            EXPECT(++sent < 4 * 1000 * 1000 && (*unsent = fabric_packet_take()));
            memset(*unsent, 0, size);
        }
        fabric_poll(receive);
    }
    return sent;
}

static size_t fill_with_transfers(int peer, struct fabric_group *group)
{
    const struct remote *to = &remotes[peer];
    const uint64_t address = (uintptr_t)to->memory->vector, zero = 0;
    const struct fabric_atomic add = {FABRIC_SUM, FABRIC_UINT64, 1, &zero, NULL, NULL};
    static uint64_t fetched;
    size_t issued = 0;
    for (int refusals = 0; refusals < 100; fabric_poll(receive)) {
        size_t kind = issued % (has_atomics ? 3 : 2);
        bool accepted = kind == 0   ? fabric_write(peer, &zero, 8, address, &to->key, group)
                        : kind == 1 ? fabric_read(peer, &fetched, 8, address, &to->key, group)
                                    : fabric_atomic(peer, &add, address, &to->key, group);
        refusals = accepted ? 0 : refusals + 1;
        issued += accepted;
        EXPECT(issued <= 64);
    }
    return issued;
}

static volatile sig_atomic_t alarmed;

static void on_alarm(int number)
{
    alarmed = number;
    fabric_interrupt(); // NOLINT(bugprone-signal-handler,cert-sig30-c): one write to a descriptor
}

/* A full share is no reason to nap and retry, which would take some 50 rounds. */
static void expect_sleep_while_refused(int peer)
{
    signal(SIGALRM, on_alarm);
    ualarm(100 * 1000, 0);
    for (int sleeps = 0; !alarmed;) {
        EXPECT(!fabric_read(peer, copy, 8, (uintptr_t)remotes[peer].memory, &remotes[peer].key, NULL));
        if (!fabric_poll(receive) && fabric_prepare_sleep()) {
            EXPECT(++sleeps < 20);
            fabric_sleep();
        }
    }
}

/* All ranks but the first two stop. Rank 0 fills their shares and holds hundreds of unsent packets, and must
 * still reach rank 1, and sleep. With many ranks, full shares would overflow the provider's queue. */
static void test_stopped_peers(void)
{
    enum { UNSENT = 500 };
    barrier();
    runtime_exchange();
    if (rank > 1)
        raise(SIGSTOP);
    if (rank == 0) {
        static void *unsent[UNSENT];
        for (size_t i = 0; i < UNSENT; i++)
            EXPECT((unsent[i] = fabric_packet_take()) && memset(unsent[i], 0, FABRIC_PACKET_MOST));
        struct fabric_group held = {0}, group = {.finished = count_finish};
        for (int peer = 2; peer < ranks; peer++) {
            UNTIL(is_stopped(remotes[peer].process));
            /* Small packets are injected, and so have a limit of their own. */
            size_t packets = fill_with_packets(peer, peer == 3 ? 0 : FILLER_BYTES, &unsent[0]);
            size_t transfers = fill_with_transfers(peer, &held);
            EXPECT(peer > 3 ||
                   (packets >= (connected ? 8 : 20) && (!connected || packets <= 16) && transfers == 64));
        }
        if (!efa) /* which has nothing to sleep on */
            expect_sleep_while_refused(2);
        size_t pending = held.pending;
        test_transfers(1, &group);
        for (size_t i = 0; i < UNSENT; i++)
            UNTIL(fabric_packet_send(1, unsent[i], FILLER_BYTES));
        UNTIL(fabric_read(1, copy, 8, (uintptr_t)remotes[1].memory, &remotes[1].key, &group));
        UNTIL(group.pending == 0);
        EXPECT(held.pending == pending && !fabric_is_quiet());
        for (int peer = 2; peer < ranks; peer++)
            kill(remotes[peer].process, SIGCONT);
        while (!fabric_is_quiet()) /* their completions end a sleep */
            if (!fabric_poll(receive) && fabric_prepare_sleep())
                fabric_sleep();
    }
    if (rank == 1)
        UNTIL(filler_packets == UNSENT);
    barrier();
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

/* The argument says what the traits must show: tcp (the default), which is either of bare and rxm, or
 * connected (tcp's), shm, cxi, verbs (under rxm), adapter (verbs' own endpoints), or efa or efa-rdma, by
 * whether the device does RDMA. */
int main(int argc, char **argv)
{
    runtime_start();
    rank = runtime_job.rank;
    ranks = runtime_job.size;
    EXPECT(ranks <= RANKS_MOST);
    const char *provider = argc > 1 ? argv[1] : "tcp";
    if (argc == 1)
        setenv("FI_PROVIDER", provider, 1);
    sockets_before = count_connected_sockets();
    open_leaving_process_alone();
    efa = strcmp(provider, "efa") == 0 || strcmp(provider, "efa-rdma") == 0;
    connected = strcmp(provider, "connected") == 0;
    const bool cxi = strcmp(provider, "cxi") == 0;
    integers_only = strcmp(provider, "adapter") == 0;
    EXPECT(strcmp(provider, "tcp") == 0 ||
           connected == (strstr(fabric_traits.provider, "/connected") != NULL));
    bool software = !efa && strcmp(provider, "verbs") != 0 && !cxi && !integers_only;
    has_atomics = fabric_atomic_most(FABRIC_SUM, FABRIC_UINT64, true) > 0;
    EXPECT(strcmp(provider, "tcp") == 0 || has_atomics == (strcmp(provider, "bare") != 0 && !connected));
    EXPECT(fabric_traits.open && fabric_traits.software == software && fabric_traits.copied_bytes >= 64);
    EXPECT(!has_atomics || fabric_traits.cpu_atomics == (!cxi && !integers_only));
    if (has_atomics && strcmp(provider, "shm") != 0)
        EXPECT(fabric_traits.updates_in_order && fabric_traits.atomics_in_order == !cxi);
    EXPECT(!maps_named_memory());

    struct remote self = {.memory = &exposed, .process = getpid()};
    EXPECT(fabric_register(&exposed, sizeof exposed, &self.key));
    runtime_publish("remote", &self, sizeof self);
    runtime_exchange();
    for (int peer = 0; peer < ranks; peer++)
        runtime_lookup(peer, "remote", &remotes[peer], sizeof self);

    int right = (rank + 1) % ranks;
    struct fabric_group group = {.finished = count_finish};
    if (efa)
        test_late_atomic_is_noticed();
    test_packets();
    if (connected)
        expect_one_connection_each();
    barrier();
    test_transfers(right, NULL);
    test_transfers(right, &group);
    test_transfers(rank, NULL);
    if (has_atomics)
        test_atomics(right);
    if (has_atomics && fabric_traits.updates_in_order)
        test_atomic_order(right, false);
    if (has_atomics && fabric_traits.atomics_in_order)
        test_atomic_order(right, true);
    test_without_registrations(right);
    test_fork(right);
    if (software)
        test_strangers(right);
    barrier();
    test_sleep();
    /* shm completes in the order of issue, whatever the peer. RDMA completes for a stopped one. */
    if (ranks > 2 && strcmp(provider, "shm") != 0 && strcmp(provider, "efa-rdma") != 0 && !integers_only)
        test_stopped_peers();
    barrier();
    fabric_begin_shutdown();
    runtime_exchange();
    fabric_close();
    if (ranks == 1) { /* as a second MPI session may */
        fabric_open();
        EXPECT(fabric_register(&exposed, sizeof exposed, &remotes[0].key));
        test_transfers(0, NULL);
        fabric_close();
    }
    runtime_finish();
    return 0;
}
