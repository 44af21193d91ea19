/* The fabric between jobs. No launcher spans them, so their leaders settle on a network, and nothing is
 * probed. */
#include "transport/fabric/offer.h"

_Static_assert(sizeof(struct offers) <= sizeof(struct fabric_ways), "the ways are offers");

static int *guard;

/* free_entries must follow, before any wait lets the program's other threads in. */
static struct fi_info *load_entries(bool several_hosts)
{
    guard = descriptors_guard();
    fabric.several_hosts = several_hosts;
    if (fabric_load(several_hosts))
        return NULL;
    quirks_before_query();
    return fabric_query(NULL);
}

static void free_entries(struct fi_info *entries)
{
    if (entries)
        fabric_library.freeinfo(entries);
    fabric_restore_process();
    descriptors_settle(guard, true);
}

void fabric_list_ways(struct fabric_ways *ways, bool several_hosts)
{
    struct offers offers = {.count = 1};
    if (fabric_traits.open) {
        offer_of_entry(fabric.info, offers.list);
    } else {
        struct fi_info *entries = load_entries(several_hosts);
        offers_gather(entries, &offers);
        free_entries(entries);
    }
    memcpy(ways, &offers, sizeof offers);
}

/* Of the best kind that both have, a pair on one network, or else the best of each. An address that both have
 * is a container's bridge or the like. An open endpoint does not know its subnet, and takes the other's. */
static bool find_pair(const struct offers *first, const struct offers *second, struct offer pair[2])
{
    bool found = false;
    for (size_t i = 0; i < first->count * second->count; i++) {
        struct offer a = first->list[i / second->count], b = second->list[i % second->count];
        if (!offer_same_kind(&a, found ? &pair[0] : &b) || !offer_same_kind(&a, &b))
            continue;
        a.prefix = b.prefix = MAX(a.prefix, b.prefix);
        const bool near = offer_same_network(&a, &b) && !offer_same_address(&a, &b);
        if (near || !found) {
            pair[0] = a;
            pair[1] = b;
        }
        found = true;
        if (near)
            break;
    }
    return found;
}

void fabric_open_late(const struct fabric_ways *ours, const struct fabric_ways *theirs, bool first,
                      bool several_hosts)
{
    struct offers offers[2];
    struct offer pair[2];
    memcpy(&offers[!first], ours, sizeof *offers);
    memcpy(&offers[first], theirs, sizeof *offers);
    if (!find_pair(&offers[0], &offers[1], pair) || !strcmp(pair->provider, "shm"))
        return;
    struct fi_info *entries = load_entries(several_hosts), *info = offer_entry(entries, &pair[!first]);
    if (info)
        fabric_open_entry(info);
    if (info && fabric_is_verbs() && !trial_of_atomics() && !fabric_reopen_unconnected())
        fabric_close();
    free_entries(entries);
    struct fabric_address own;
    fabric_own_address(&own);
    if (own.size)
        fabric_add_peer(runtime_job.rank, runtime_job.rank, own.secret, own.bytes, own.size);
}

/* shm's endpoints have given up their names. */
void fabric_own_address(struct fabric_address *address)
{
    *address = (struct fabric_address){0};
    if (!fabric_traits.open || !strcmp(fabric_traits.provider, "shm"))
        return;
    size_t size = sizeof address->bytes;
    fabric_check(fi_getname(fabric_named(), address->bytes, &size), "fi_getname");
    address->secret = fabric.secret;
    address->size = size;
    address->stays_on_host = !fabric.several_hosts && fabric_provider_is_software(fabric.info);
    snprintf(address->kind, sizeof address->kind, "%s %zu %d %d", fabric_traits.provider, size,
             fabric_traits.software, fabric.info->ep_attr->type);
}

const char *fabric_address_fault(const struct fabric_address *address, const struct fabric_address *other,
                                 bool several_hosts)
{
    return !address->size ? "has no provider that both have; compare them with oriel-info"
           : strcmp(address->kind, other->kind) != 0 ? "uses another provider; give both the same FI_PROVIDER"
           : several_hosts && address->stays_on_host
               ? "has opened the loopback interface, for ORIEL_NODE_SIZE"
               : NULL;
}

void fabric_admit(int peer, int alias, const struct fabric_address *address)
{
    if (!fabric.peers[peer].secret)
        fabric_add_peer(peer, alias, address->secret, address->bytes, address->size);
}

void fabric_expect_farewell(int peer)
{
    fabric.peers[peer].leaving = true;
    fabric.peers[peer].refused_since = 0;
}
