/* Finds each rank's node and host. */
#include "tools/info/selftest/parts.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

struct layout layout;

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

int layout_node_size(int node)
{
    return layout.starts[node + 1] - layout.starts[node];
}

int layout_rank_at(int node, int local)
{
    return layout.by_node[layout.starts[node] + local];
}

void layout_find(void)
{
    MPI_Comm_rank(MPI_COMM_WORLD, &layout.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &layout.size);
    const size_t size = (size_t)layout.size;
    char host[sizeof *layout.hosts] = "";
    gethostname(host, sizeof host - 1);
    layout.hosts = allocate(size, sizeof host);
    MPI_Allgather(host, sizeof host, MPI_CHAR, layout.hosts, sizeof host, MPI_CHAR, MPI_COMM_WORLD);

    struct place {
        int leader, local, node_size;
    } own = {.leader = layout.rank}, *places = allocate(size, sizeof own);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &own.local);
    MPI_Comm_size(node, &own.node_size);
    MPI_Bcast(&own.leader, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, places, sizeof own, MPI_BYTE, MPI_COMM_WORLD);

    int *node_led_by = allocate(size, sizeof(int));
    layout.by_node = allocate(size, sizeof(int));
    layout.starts = allocate(size + 1, sizeof(int));
    for (int rank = 0; rank < layout.size; rank++) {
        const struct place *place = &places[rank];
        if (place->leader == rank) {
            node_led_by[rank] = layout.nodes++;
            layout.starts[layout.nodes] = layout.starts[layout.nodes - 1] + place->node_size;
        }
        layout.by_node[layout.starts[node_led_by[place->leader]] + place->local] = rank;
    }
    layout.node = node_led_by[own.leader];
    layout.local = own.local;
    free(node_led_by);
    free(places);
}
