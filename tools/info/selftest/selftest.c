/* Decides who checks whom. All ranks work at once, in rounds, and the rounds stop when their time is up: so
 * those that matter most come first. */
#include "tools/info/selftest/selftest.h"

#include "tools/info/selftest/parts.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { GROUP_NODES_MOST = CONTESTANTS_MOST / 2 };

/* Shares of the whole time. The patience outlasts the library's own for a first contact, which says more. */
static const double checks_end = 0.5, speeds_end = 0.7, patience = 0.4, patience_most_seconds = 120;
static const double group_contest_seconds = 0.02, pair_contest_seconds = 0.0001;

static struct memory memories[] = {{.name = "allocated"}, {.name = "malloc"}};
static double began, allowed;
static bool failed;
static int rounds;
static struct {
    int group_size;
    long node_shifts, rank_shifts; /* how many distances around the ring of each have been covered */
} covered;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Ends a round. True if nothing has failed, and another as long would end within that share of the time. */
static bool go_on(double share)
{
    static double last;
    const double time = now(), length = last > 0 ? time - last : 0;
    int news[] = {watch_has_failed(), time + length > began + share * allowed};
    watch_all("the end of a round");
    MPI_Allreduce(MPI_IN_PLACE, news, LENGTH(news), MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    last = now();
    failed = news[0];
    return !failed && !news[1];
}

static void open_window(struct window *window, size_t size, bool allocated)
{
    if (allocated) {
        MPI_Win_allocate((MPI_Aint)size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window->base, &window->handle);
    } else {
        window->base = allocate(size, 1);
        MPI_Win_create(window->base, (MPI_Aint)size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window->handle);
    }
}

static void open_memories(void)
{
    for (size_t i = 0; i < LENGTH(memories); i++) {
        watch_all("making windows");
        open_window(&memories[i].words, WORDS_BYTES, i == 0);
        open_window(&memories[i].bulk, BULK_BYTES, i == 0);
    }
    MPI_Alloc_mem(BULK_BYTES, MPI_INFO_NULL, &memories[0].buffer);
    memories[1].buffer = allocate(BULK_BYTES, 1);
}

static void close_memories(void)
{
    for (size_t i = 0; i < LENGTH(memories); i++) {
        watch_all("freeing windows");
        MPI_Win_free(&memories[i].words.handle);
        MPI_Win_free(&memories[i].bulk.handle);
    }
    MPI_Free_mem(memories[0].buffer);
    free(memories[1].buffer);
    free(memories[1].words.base);
    free(memories[1].bulk.base);
}

/* A group takes at least two ranks from each of a few nodes, and all of it updates its first and its last. */
static void check_groups(void)
{
    const int stride = (layout.nodes + GROUP_NODES_MOST - 1) / GROUP_NODES_MOST;
    const int width = CONTESTANTS_MOST / ((layout.nodes + stride - 1) / stride);
    const int first_local = layout.local / width * width;
    struct contest contest = {.seconds = group_contest_seconds};
    int size = 0;
    for (int node = layout.node % stride; node < layout.nodes; node += stride)
        for (int local = first_local; local < first_local + width && local < layout_node_size(node); local++)
            contest.origins[size++] = layout_rank_at(node, local);
    contest.targets[0] = contest.origins[0];
    contest.targets[1] = contest.origins[size - 1];
    contest.target_count = size > 1 ? 2 : 1;
    contest.origin_count = layout.rank == contest.targets[0] || layout.rank == contest.targets[1] ? size : 0;
    for (size_t i = 0; i < LENGTH(memories); i++)
        atomicity_check(&memories[i], &contest);
    watch_all("the end of a round");
    MPI_Reduce(&size, &covered.group_size, 1, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD);
}

static void check_pair(int source, int target)
{
    const struct pair pair = {source, target, rounds};
    const int count = target == layout.rank ? 1 : 2;
    const struct contest contest = {
        {target, layout.rank}, count, {source, layout.rank}, count, pair_contest_seconds};
    for (size_t i = 0; i < LENGTH(memories); i++) {
        data_check(&memories[i], &pair);
        order_check(&memories[i], &pair);
        atomicity_check(&memories[i], &contest);
    }
}

/* Each of a node's first ranks takes another distance, so 64 nodes of 64 ranks need one round. */
static bool check_pairs_of_nodes(void)
{
    const int nodes = layout.nodes;
    int lanes = nodes - 1;
    for (int node = 0; node < nodes; node++)
        lanes = layout_node_size(node) < lanes ? layout_node_size(node) : lanes;
    bool more = true;
    for (int done = 0; more && done < nodes - 1; rounds++) {
        const int shift = done + 1 + layout.local;
        if (layout.local < lanes && shift < nodes)
            check_pair(layout_rank_at((layout.node + nodes - shift) % nodes, layout.local),
                       layout_rank_at((layout.node + shift) % nodes, layout.local));
        done = done + lanes < nodes ? done + lanes : nodes - 1;
        covered.node_shifts = done;
        more = go_on(checks_end);
    }
    return more;
}

/* The distances 1, -1, 2, -2 and so on cover the pairs within nodes first. Last, each rank takes itself. */
static void check_pairs_of_ranks(void)
{
    const int size = layout.size, place = layout.starts[layout.node] + layout.local;
    bool more = true;
    for (int i = 1; more && i <= size; i++, rounds++) {
        const int shift = i == size ? 0 : i % 2 ? (i + 1) / 2 : size - i / 2;
        check_pair(layout.by_node[(place + size - shift) % size], layout.by_node[(place + shift) % size]);
        covered.rank_shifts = i;
        more = go_on(checks_end);
    }
}

/* In each round a node has one partner, whose number adds up with its own to the round's. */
static void measure_speeds(void)
{
    if (layout.local == 0 && layout_node_size(layout.node) > 1)
        speed_measure(memories, WITHIN_NODE, layout_rank_at(layout.node, 1));
    go_on(speeds_end);
    bool more = true;
    for (int round = 1; more && round <= layout.nodes; round++) {
        const int partner = (round + layout.nodes - layout.node) % layout.nodes;
        if (layout.local == 0 && layout.node < partner)
            speed_measure(memories, BETWEEN_NODES, layout_rank_at(partner, 0));
        more = go_on(speeds_end);
    }
}

static void print_coverage(void)
{
    const long size = layout.size, nodes = layout.nodes;
    const long node_pairs = covered.node_shifts * nodes, rank_pairs = covered.rank_shifts * size;
    printf("\nChecked, in allocated and in malloc memory\n"
           "  atomicity, in groups of up to %d ranks\n",
           covered.group_size);
    if (nodes > 1)
        printf("  data, order and atomicity, for %ld of %ld ordered pairs of nodes\n", node_pairs,
               nodes * (nodes - 1));
    /* The two kinds of round have pairs in common, which are not counted. */
    printf("  data, order and atomicity, for %s%ld of %ld ordered pairs of ranks\n",
           covered.rank_shifts < size ? "at least " : "", rank_pairs > node_pairs ? rank_pairs : node_pairs,
           size * size);
    if (covered.rank_shifts < size)
        puts("  time ran out before the rest; --selftest=SECONDS gives more");
    fflush(stdout);
}

static void check_all(void)
{
    check_groups();
    go_on(checks_end);
    if (failed)
        return;
    /* With one rank on each node, the pairs of ranks are those of nodes. */
    if (layout.size == layout.nodes || check_pairs_of_nodes())
        check_pairs_of_ranks();
    if (layout.size == layout.nodes)
        covered.node_shifts = covered.rank_shifts - (covered.rank_shifts == layout.size);
}

int selftest_run(int seconds)
{
    began = now();
    allowed = seconds;
    watch_start(patience * allowed < patience_most_seconds ? patience * allowed : patience_most_seconds);
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    watch_all("the first collective calls");
    layout_find();
    setup_print();
    open_memories();
    check_all();
    if (!failed) {
        if (layout.rank == 0)
            print_coverage();
        measure_speeds();
        speed_print();
    }
    close_memories();
    watch_all("MPI_Finalize");
    MPI_Finalize();
    if (layout.rank == 0)
        printf("\n%s after %.1f s\n", failed ? "FAILED, as standard error says," : "PASSED", now() - began);
    if (fflush(stdout))
        err(EXIT_FAILURE, "cannot write");
    return failed || watch_has_failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
