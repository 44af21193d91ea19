/* What Oriel asks of a provider, which providers it prefers, and what the others lack. */
#include "transport/fabric/internal.h"

/* Best first. A bare provider is TCP without rxm above it: faster, but it has no atomics. */
static const struct known_provider {
    const char *name, *connected; /* the latter names the provider's connected endpoints */
    bool by_default, software, bare;
} known[] = {
    {.name = "cxi", .by_default = true},
    {.name = "efa", .by_default = true},
    {.name = "verbs", .connected = "verbs", .by_default = true},
    {.name = "verbs;ofi_rxm", .by_default = true},
    {.name = "opx"},
    {.name = "psm2"},
    {.name = "psm3"},
    {.name = "tcp", .connected = "tcp/connected", .by_default = true, .software = true, .bare = true},
    {.name = "net", .connected = "net/connected", .by_default = true, .software = true, .bare = true},
    {.name = "tcp", .by_default = true, .software = true, .bare = true},
    {.name = "net", .by_default = true, .software = true, .bare = true},
    {.name = "tcp;ofi_rxm", .by_default = true, .software = true},
    {.name = "net;ofi_rxm", .software = true},
    {.name = "shm", .software = true},
    {.name = "sockets", .software = true},
    {.name = "udp;ofi_rxd", .software = true},
    {.name = NULL}, /* any other */
};

/* Each need adds to those before it, so the first query that fails names what a provider lacks. */
enum need { NEED_NOTHING, NEED_RDM, NEED_MSG, NEED_RMA, NEED_ATOMIC, NEED_DELIVERY, NEED_MODES, NEEDS };
static const char *const lacks[NEEDS] = {
    [NEED_NOTHING] = "a device or an interface on this host",
    [NEED_RDM] = "reliable unconnected endpoints (FI_EP_RDM)",
    [NEED_MSG] = "messages (FI_MSG)",
    [NEED_RMA] = "remote reads and writes (FI_RMA)",
    [NEED_ATOMIC] = "atomics (FI_ATOMIC)",
    [NEED_DELIVERY] = "completion at the target (FI_DELIVERY_COMPLETE)",
    [NEED_MODES] = "a mode of operation and of registration that Oriel supports",
};

/* As long as rxm's. The peers' shares are parts of it. */
enum { BARE_QUEUE = 2048 };

enum sort { SORT_WITH_ATOMICS, SORT_BARE, SORT_CONNECTED };

/* A connection's queue holds one peer's share. */
static void ask_for_connected(struct fi_info *hints)
{
    hints->ep_attr->type = FI_EP_MSG;
    hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    hints->mode |= FI_RX_CQ_DATA;
    hints->tx_attr->size = TRANSFER_SHARE + SEND_SHARE;
    hints->tx_attr->iov_limit = hints->rx_attr->iov_limit = 1;
    if (strcmp(hints->fabric_attr->prov_name, "verbs") == 0)
        hints->tx_attr->op_flags = FI_TRANSMIT_COMPLETE;
    else
        hints->caps &= ~FI_ATOMIC;
}

static struct fi_info *query(const char *provider, enum need need, enum sort sort)
{
    struct fi_info *hints = fabric_library.dupinfo(NULL), *found = NULL;
    if (!hints)
        runtime_fatal("out of memory");
    hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;
    hints->mode = need >= NEED_MODES ? FI_CONTEXT | FI_CONTEXT2 : ~UINT64_C(0);
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    if (need >= NEED_RDM)
        hints->ep_attr->type = FI_EP_RDM;
    if (need >= NEED_MSG)
        hints->caps |= FI_MSG;
    if (need >= NEED_RMA)
        hints->caps |= FI_RMA;
    if (sort == SORT_BARE) {
        hints->tx_attr->size = BARE_QUEUE;
        hints->caps |= FI_TAGGED;
    } else if (need >= NEED_ATOMIC) {
        hints->caps |= FI_ATOMIC;
    }
    if (need >= NEED_DELIVERY)
        hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    if (need >= NEED_MODES) {
        hints->domain_attr->threading = FI_THREAD_DOMAIN;
        hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
        hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    } else {
        hints->domain_attr->mr_mode |= FI_MR_RAW | FI_MR_MMU_NOTIFY | FI_MR_RMA_EVENT;
    }
    if (sort == SORT_CONNECTED)
        ask_for_connected(hints);
    if (fabric_library.getinfo(fabric_library.api, NULL, NULL, 0, hints, &found) != 0)
        found = NULL;
    fabric_library.freeinfo(hints);
    return found;
}

/* cxi promises only the order that it is asked for. */
struct fi_info *fabric_query_in_order(const struct fi_info *entry)
{
    struct fi_info *copy = fabric_library.dupinfo(entry), *found = NULL;
    if (!copy)
        runtime_fatal("out of memory");
    if (fabric_provider_is_software(entry) || entry->ep_attr->type == FI_EP_MSG ||
        (entry->tx_attr->msg_order & FI_ORDER_ATOMIC_WAW))
        return copy;
    copy->tx_attr->msg_order |= FI_ORDER_ATOMIC_WAW;
    if (fabric_library.getinfo(fabric_library.api, NULL, NULL, 0, copy, &found) != 0)
        copy->tx_attr->msg_order = entry->tx_attr->msg_order;
    else
        fabric_library.freeinfo(found);
    return copy;
}

static const struct known_provider *known_as(const struct fi_info *info)
{
    const bool connected = info->ep_attr->type == FI_EP_MSG;
    const struct known_provider *it = known;
    while (it->name &&
           (strcmp(it->name, info->fabric_attr->prov_name) != 0 || connected != (it->connected != NULL)))
        it++;
    return it;
}

const char *fabric_provider_name(const struct fi_info *info)
{
    return known_as(info)->connected ? known_as(info)->connected : info->fabric_attr->prov_name;
}

/* libfabric has applied FI_PROVIDER already. A list that begins with ^ only excludes. */
static const char *asked_for(void)
{
    const char *names = getenv("FI_PROVIDER");
    return names && *names && *names != '^' ? names : NULL;
}

int fabric_provider_rank(const struct fi_info *info)
{
    return asked_for() || known_as(info)->by_default ? (int)(known_as(info) - known) : -1;
}

bool fabric_provider_is_software(const struct fi_info *info)
{
    return known_as(info)->software;
}

bool fabric_provider_is_bare(const struct fi_info *info)
{
    return known_as(info)->bare;
}

/* NULL if the job needs atomics, or FI_PROVIDER asks for rxm. To exclude tcp is to exclude net too. */
static const char *bare_provider(void)
{
    const char *names = getenv("FI_PROVIDER");
    if (setting_number(SETTING_FABRIC_DIRECT, 1) ||
        (names &&
         (*names == '^' ? strstr(names, "tcp") != NULL : strstr(names, "tcp;") || strstr(names, "net;"))))
        return NULL;
    return fabric_library.version() < FI_VERSION(1, 18) ? "net" : "tcp";
}

/* A query for tcp brings rxm too, and net answers one for atomics, which it then refuses. Of verbs'
 * connections only InfiniBand's and RoCE's plain ones serve: iWARP's break when no receive is posted. */
static bool is_of_sort(const struct fi_info *entry, enum sort sort)
{
    const bool bare = fabric_provider_is_bare(entry);
    if (sort == SORT_CONNECTED)
        return bare || entry->ep_attr->protocol == FI_PROTO_RDMA_CM_IB_RC;
    return bare == (sort == SORT_BARE);
}

/* Returns the new end of the list. */
static struct fi_info **append(struct fi_info **link, const char *provider, enum sort sort)
{
    *link = query(provider, NEED_MODES, sort);
    for (struct fi_info *entry; (entry = *link);) {
        if (is_of_sort(entry, sort)) {
            link = &entry->next;
        } else {
            *link = entry->next;
            entry->next = NULL;
            fabric_library.freeinfo(entry);
        }
    }
    return link;
}

struct fi_info *fabric_query(const char *provider)
{
    const char *bare = bare_provider(), *names = asked_for();
    struct fi_info *found, **end = append(&found, provider, SORT_WITH_ATOMICS);
    if ((!provider || strcmp(provider, "verbs") == 0) && !(names && strstr(names, "verbs;")))
        end = append(end, "verbs", SORT_CONNECTED);
    if (bare && (!provider || strcmp(provider, bare) == 0)) {
        end = append(end, bare, SORT_BARE);
        if (setting_number(SETTING_FABRIC_CONNECTED, 1))
            append(end, bare, SORT_CONNECTED);
    }
    return found;
}

struct fi_info *fabric_query_unconnected(const struct fi_info *entry)
{
    struct fi_info *all = query("verbs;ofi_rxm", NEED_MODES, SORT_WITH_ATOMICS), *found = NULL;
    for (const struct fi_info *other = all; other && !found; other = other->next)
        if (other->src_addrlen == entry->src_addrlen &&
            memcmp(other->src_addr, entry->src_addr, entry->src_addrlen) == 0)
            found = fabric_library.dupinfo(other);
    fabric_library.freeinfo(all);
    return found;
}

/* NULL if it lacks nothing. */
static const char *lack_of(const char *provider)
{
    for (enum need need = NEED_NOTHING; need < NEEDS; need++) {
        struct fi_info *found = query(provider, need, SORT_WITH_ATOMICS);
        if (!found)
            return lacks[need];
        fabric_library.freeinfo(found);
    }
    return NULL;
}

void fabric_explain_no_provider(void)
{
    const char *names = getenv("FI_PROVIDER");
    if (!asked_for())
        runtime_fatal(
            "libfabric has none of the providers cxi, efa, verbs and tcp%s%s; oriel-info lists those "
            "that it has, and FI_PROVIDER selects one",
            names ? " with FI_PROVIDER=" : "", names ? names : "");
    const char *lack = lack_of(NULL);
    runtime_fatal("FI_PROVIDER=%s cannot serve: it lacks %s%s; oriel-info lists the providers that can",
                  names, lack ? lack : "an address that Oriel can use",
                  lack == lacks[NEED_NOTHING] ? ", or this libfabric has no such provider" : "");
}

static void describe_provider(FILE *out, const char *name)
{
    struct fi_info *found = fabric_query(name);
    if (!found) {
        const char *lack = lack_of(name);
        fprintf(out, "  %-14s lacks %s\n", name, lack ? lack : lacks[NEED_ATOMIC]);
        return;
    }
    const struct fi_info *best = found;
    for (const struct fi_info *info = found; info; info = info->next)
        if (known_as(info) < known_as(best))
            best = info;
    fprintf(out, "  %-14s usable%s, on", fabric_provider_name(best),
            fabric_provider_rank(best) < 0 ? " if FI_PROVIDER names it" : "");
    for (const struct fi_info *info = found; info; info = info->next) {
        const struct fi_info *first = found;
        while (strcmp(first->domain_attr->name, info->domain_attr->name) != 0)
            first = first->next;
        if (first == info)
            fprintf(out, " %s", info->domain_attr->name);
    }
    fputc('\n', out);
    fabric_library.freeinfo(found);
}

const char *fabric_version(void)
{
    static char text[16];
    uint32_t version = fabric_library.version();
    snprintf(text, sizeof text, "%u.%u", FI_MAJOR(version), FI_MINOR(version));
    return text;
}

void fabric_describe(FILE *out)
{
    const char *failure = fabric_load(true);
    if (failure) {
        fprintf(out, "  cannot load libfabric: %s\n", failure);
    } else {
        fprintf(out, "  libfabric %s\n", fabric_version());
        struct fi_info *all = NULL;
        fabric_library.getinfo(fabric_library.api, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all);
        for (const struct fi_info *info = all; info; info = info->next) {
            const char *name = info->fabric_attr->prov_name;
            if (strncmp(name, "ofi_", 4) != 0 && strncmp(name, "off_", 4) != 0) /* layers over the others */
                describe_provider(out, name);
        }
        fabric_library.freeinfo(all);
    }
    fabric_restore_process();
}
