/* Times operations on a target that only waits, and prints the mean over the pairs and the slowest pair. */
#include "tools/info/selftest/parts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES_LEAST = 3, SHORT_PER_SAMPLE = 16 };

static const double seconds_per_figure = 0.005;

static const struct figure {
    const char *name;
    enum { PUT, GET, FETCH_AND_OP } call;
    int size;
} figures[] = {{"put of 8 bytes", PUT, 8},
               {"get of 8 bytes", GET, 8},
               {"fetch-and-op", FETCH_AND_OP, 8},
               {"put of 1 MiB", PUT, BULK_BYTES},
               {"get of 1 MiB", GET, BULK_BYTES}};

/* Seconds for one operation and its flush. */
static struct results {
    struct result {
        double sum, worst;
        int pairs, origin, target;
    } of[REACHES][LENGTH(figures)];
} own;

static bool is_long(const struct figure *figure)
{
    return figure->size == BULK_BYTES;
}

static double take_sample(const struct figure *figure, MPI_Win window, void *buffer, int target)
{
    const int size = figure->size, count = is_long(figure) ? 1 : SHORT_PER_SAMPLE;
    const int64_t one = 1;
    const double began = MPI_Wtime();
    for (int i = 0; i < count; i++) {
        if (figure->call == PUT)
            MPI_Put(buffer, size, MPI_BYTE, target, 0, size, MPI_BYTE, window);
        else if (figure->call == GET)
            MPI_Get(buffer, size, MPI_BYTE, target, 0, size, MPI_BYTE, window);
        else
            MPI_Fetch_and_op(&one, buffer, MPI_INT64_T, target, 0, MPI_SUM, window);
        MPI_Win_flush(target, window);
    }
    return (MPI_Wtime() - began) / count;
}

static void merge(struct result *into, const struct result *other)
{
    const struct result slower = other->worst > into->worst ? *other : *into;
    *into = (struct result){into->sum + other->sum, slower.worst, into->pairs + other->pairs, slower.origin,
                            slower.target};
}

/* The best sample counts, so that neither a first contact nor another process does. */
void speed_measure(const struct memory *memory, enum reach reach, int target)
{
    for (size_t i = 0; i < LENGTH(figures); i++) {
        const struct window *window = is_long(&figures[i]) ? &memory->bulk : &memory->words;
        watch_check(figures[i].name, memory->name);
        watch_pair(ACTING, layout.rank, target);
        window_lock(window, target);
        double best = HUGE_VAL;
        const double end = MPI_Wtime() + seconds_per_figure;
        for (int samples = 0; samples < SAMPLES_LEAST || MPI_Wtime() < end; samples++) {
            const double sample = take_sample(&figures[i], window->handle, memory->buffer, target);
            best = sample < best ? sample : best;
        }
        window_unlock(window, target);
        merge(&own.of[reach][i], &(struct result){best, best, 1, layout.rank, target});
    }
}

static void print_value(const struct figure *figure, double seconds)
{
    if (is_long(figure))
        printf(" %9.1f MB/s", figure->size / seconds * 1e-6);
    else
        printf(" %9.3f us  ", seconds * 1e6);
}

static void print_table(enum reach reach, const struct result *results)
{
    const long nodes = layout.nodes;
    if (reach == WITHIN_NODE)
        printf("\nSpeed within a node, by one pair in %d of %ld nodes\n", results->pairs, nodes);
    else
        printf("\nSpeed between nodes, by %d of %ld pairs of nodes\n", results->pairs,
               nodes * (nodes - 1) / 2);
    printf("  %-16s %9s %14s\n", "with its flush", "mean", "slowest");
    for (size_t i = 0; i < LENGTH(figures); i++) {
        const struct result *result = &results[i];
        printf("  %-16s", figures[i].name);
        print_value(&figures[i], result->sum / result->pairs);
        print_value(&figures[i], result->worst);
        printf("  from rank %d on %s to rank %d on %s\n", result->origin, layout.hosts[result->origin],
               result->target, layout.hosts[result->target]);
    }
}

void speed_print(void)
{
    struct results *all = layout.rank ? NULL : allocate((size_t)layout.size, sizeof own);
    watch_all("gathering the speeds");
    MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (enum reach reach = WITHIN_NODE; all && reach < REACHES; reach++) {
        for (int rank = 1; rank < layout.size; rank++)
            for (size_t i = 0; i < LENGTH(figures); i++)
                merge(&all->of[reach][i], &all[rank].of[reach][i]);
        if (all->of[reach]->pairs)
            print_table(reach, all->of[reach]);
    }
    free(all);
}
