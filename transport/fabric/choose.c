/* Agrees on the best provider that every host has, and on an interface at which the others reach this one.
 * The lowest rank of each node speaks for it. */
#include "transport/fabric/offer.h"

static const char offered[] = "fabric.offered", reached[] = "fabric.reached";

struct election {
    int *speakers; /* of each node */
    size_t nodes, node;
    bool speaks;
    const struct fi_info *entries;
    struct offers own; /* those that are still in the running */
};

static void publish_and_exchange(const struct election *election, const char *key)
{
    if (election->speaks)
        runtime_publish(key, &election->own,
                        offsetof(struct offers, list) + election->own.count * sizeof(struct offer));
    runtime_exchange();
}

static void look_up(const struct election *election, size_t node, const char *key, struct offers *offers)
{
    runtime_lookup(election->speakers[node], key, offers, sizeof *offers);
}

static void keep_kinds_of(struct offers *offers, const struct offers *other)
{
    size_t kept = 0;
    for (size_t i = 0; i < offers->count; i++) {
        size_t match = 0;
        while (match < other->count && !offer_same_kind(&offers->list[i], &other->list[match]))
            match++;
        if (match < other->count)
            offers->list[kept++] = offers->list[i];
    }
    offers->count = kept;
}

/* The first node's offers of kinds that all nodes have. If none is left, returns the node that struck the
 * last. */
static size_t find_common(const struct election *election, const char *key, struct offers *common)
{
    look_up(election, 0, key, common);
    size_t node = 0;
    while (common->count > 0 && ++node < election->nodes) {
        struct offers other;
        look_up(election, node, key, &other);
        keep_kinds_of(common, &other);
        common->named &= other.named;
    }
    return node;
}

/* Every rank knows of the failure, and leaves the word to the one that it concerns. */
static _Noreturn void give_up(const struct election *election, size_t node, const char *cause,
                              const char *remedy)
{
    if (runtime_job.rank != election->speakers[node])
        runtime_await_verdict();
    struct offers offers;
    look_up(election, node, offered, &offers);
    runtime_fatal("the host of rank %d %s; it has %s. %s", election->speakers[node], cause,
                  offers_text(&offers), remedy);
}

/* Each node visits the same few others, spread evenly around the ring of nodes: in a small job, all. */
static void probe(struct election *election, const struct offers *common, const int *listeners)
{
    size_t others = election->nodes - 1, count = MIN(others, PROBED_MOST);
    if (election->speaks) {
        struct offers *targets = runtime_alloc(count, sizeof *targets);
        for (size_t i = 0; i < count; i++) {
            look_up(election, (election->node + 1 + i * others / count) % election->nodes, offered,
                    &targets[i]);
            keep_kinds_of(&targets[i], common);
        }
        probe_visit(targets, count);
        free(targets);
    }
    runtime_exchange();
    if (election->speaks)
        probe_judge(&election->own, listeners, election->own.named ? 0 : count);
    publish_and_exchange(election, reached);
}

/* The hosts have only TCP in common. Every speaker finds the same node to blame, and that one speaks: the
 * first that cannot use its adapter, or else the first that lacks what the first with a usable one offers. */
static void explain_tcp(const struct election *election)
{
    struct offers other, best = {0};
    int owner = 0;
    for (size_t node = 0; node < election->nodes; node++) {
        look_up(election, node, offered, &other);
        if (other.has_adapter && other.list->software) {
            if (node == election->node)
                unused_adapter_warn(election->entries);
            return;
        }
        if (best.count == 0 && !other.list->software) {
            best = (struct offers){.count = 1, .list = {other.list[0]}};
            owner = election->speakers[node];
        }
    }
    for (size_t node = 0; best.count > 0 && node <= election->node; node++) {
        struct offers shared = best;
        look_up(election, node, offered, &other);
        keep_kinds_of(&shared, &other);
        if (shared.count > 0)
            continue;
        if (node == election->node && adapter_provider_allowed(best.list->provider))
            runtime_warn(
                "the job runs over TCP: the host of rank %d has %s, and this one has nothing to match. "
                "Leave it out, or compare the two with oriel-info. FI_PROVIDER=tcp,net silences this",
                owner, offers_text(&best));
        return;
    }
}

static void elect(struct election *election)
{
    int listeners[OFFERS_MOST];
    if (election->speaks)
        probe_listen(&election->own, listeners);
    publish_and_exchange(election, offered);
    struct offers common;
    size_t node = find_common(election, offered, &common);
    if (common.count == 0)
        give_up(election, node, "shares no provider and address family with the hosts before it",
                "Run oriel-info on each host to compare them");
    const struct offer best = common.list[0];
    if (strcmp(best.provider, "shm") == 0)
        runtime_fatal("provider shm cannot serve a job on several hosts: it lacks a network");
    if (best.software && election->speaks)
        explain_tcp(election);

    if (!common.named && best.address.any.sa_family != AF_UNSPEC) {
        probe(election, &common, listeners);
        node = find_common(election, reached, &common);
        if (common.count == 0)
            give_up(election, node, "cannot be reached from the other hosts",
                    "Check routes and firewalls, or name an interface with mpiexec -iface");
        if (runtime_job.rank == 0 && !best.software && strcmp(best.provider, common.list[0].provider) != 0)
            runtime_warn(
                "the hosts do not all reach each other on the interfaces of %s, so %s is used. Check "
                "routes and firewalls, or name the adapter with mpiexec -iface",
                best.provider, common.list[0].provider);
        look_up(election, election->node, reached, &election->own);
    } else if (election->speaks) {
        probe_judge(&election->own, listeners, 0);
    }
    common.count = 1;
    keep_kinds_of(&election->own, &common);
}

static void agree(const struct fi_info *entries, struct offers *offers)
{
    struct election election = {
        .speakers = runtime_alloc((size_t)runtime_job.node_count, sizeof(int)),
        .nodes = (size_t)runtime_job.node_count,
        .node = (size_t)runtime_job.node_of[runtime_job.rank],
        .speaks = runtime_job.node_rank == 0,
        .entries = entries,
        .own = *offers,
    };
    for (int rank = runtime_job.size; rank-- > 0;)
        election.speakers[runtime_job.node_of[rank]] = rank;
    elect(&election);
    *offers = election.own;
    free(election.speakers);
}

struct fi_info *fabric_choose(void)
{
    struct fi_info *entries = fabric_query(NULL);
    struct offers offers;
    offers_gather(entries, &offers);
    /* The other MPI may reach a device that libfabric cannot, so its setting stops no job. */
    if (offers.count == 0 && entries && setting_text(SETTING_IFACE_FROM)) {
        if (runtime_job.node_rank == 0)
            runtime_warn("%s is ignored, as no provider has an address there; give mpiexec -iface one that "
                         "oriel-info lists",
                         setting_text(SETTING_IFACE_FROM));
        setting_write(SETTING_IFACE, "");
        offers_gather(entries, &offers);
    }
    if (offers.count == 0 && entries && setting_text(SETTING_IFACE))
        runtime_fatal(
            "no provider has an address on interface %s (ORIEL_IFACE, or mpiexec -iface); oriel-info "
            "lists this host's",
            setting_text(SETTING_IFACE));
    if (offers.count == 0)
        fabric_explain_no_provider();
    bool several_adapters = nearest_publish();
    if (runtime_job.host_count > 1)
        agree(entries, &offers);
    else if (several_adapters)
        runtime_exchange();
    const struct offer *chosen = several_adapters ? nearest_offer(&offers) : offers.list;
    struct fi_info *info = offers.count > 0 ? offer_entry(entries, chosen) : NULL;
    fabric_library.freeinfo(entries);
    if (info)
        return info;
    runtime_fatal(
        "this rank lacks the provider or interface that its node chose; FI_PROVIDER and ORIEL_IFACE "
        "must be the same for all its ranks");
}
