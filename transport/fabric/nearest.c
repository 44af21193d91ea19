/* Shares a host's adapters out among a node's ranks, by nearness to their cores. */
#include "transport/fabric/offer.h"

static const char key[] = "fabric.binding";

bool nearest_publish(void)
{
    struct adapter adapter;
    if (adapters_find(&adapter) < 2)
        return false;
    struct launcher_processors binding = {0};
    sched_getaffinity(0, sizeof binding, binding.mask);
    size_t size = sizeof binding;
    while (size > 1 && ((const char *)&binding)[size - 1] == 0)
        size--;
    runtime_publish(key, &binding, size);
    return true;
}

static bool is_first_on_device(const struct offers *offers, const size_t *taken, size_t count, size_t index)
{
    while (count > 0 && strcmp(offers->list[taken[count - 1]].device, offers->list[index].device) != 0)
        count--;
    return count == 0;
}

/* Only adapters on the best one's network count: those on another may be a rail that does not reach it. */
const struct offer *nearest_offer(const struct offers *offers)
{
    struct topology_device devices[OFFERS_MOST];
    size_t taken[OFFERS_MOST], count = 0;
    for (size_t i = 0; i < offers->count; i++) {
        const struct offer *offer = &offers->list[i];
        if (offer_same_network(offer, offers->list) && offer->speed == offers->list->speed &&
            is_first_on_device(offers, taken, count, i) && adapter_locate(offer->device, &devices[count]))
            taken[count++] = i;
    }
    if (count < 2)
        return offers->list;
    size_t ranks = (size_t)runtime_job.node_rank + 1;
    struct launcher_processors *bindings = runtime_alloc(ranks, sizeof *bindings);
    for (size_t i = 0; i < ranks; i++)
        runtime_lookup(runtime_job.node_peers[i], key, &bindings[i], sizeof *bindings);
    size_t dealt = topology_deal(devices, count, bindings, ranks);
    free(bindings);
    return &offers->list[taken[dealt]];
}
