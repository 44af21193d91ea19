/* Opens and closes this rank's endpoint, and learns the address of every other. */

#include "transport/fabric/internal.h"

enum { CQ_ENTRIES = 1024, COPIED_LEAST = 64 };

/* True if the queue has a descriptor to sleep on. */
static bool open_queue(void)
{
    /* An unconnected endpoint guards its queue. verbs does not, and one entry too many breaks it. */
    const size_t most_entries = slots_plan();
    struct fi_cq_attr attr = {.size = fabric_is_verbs() ? most_entries : CQ_ENTRIES,
                              .format = FI_CQ_FORMAT_MSG,
                              .wait_obj = FI_WAIT_FD};
    attr.wait_set = fabric.wait_set = quirks_open_wait_set();
    if (attr.wait_set)
        attr.wait_obj = FI_WAIT_SET;
    /* efa has a descriptor from 2.5 on, but only a blocking fi_cq_sread clears it and arms it again. */
    if (!fabric_is_efa() && fi_cq_open(fabric.domain, &attr, &fabric.cq, NULL) == 0)
        return true;
    attr.wait_obj = FI_WAIT_NONE;
    fabric_check(fi_cq_open(fabric.domain, &attr, &fabric.cq, NULL), "fi_cq_open");
    return false;
}

/* NULL if the provider cannot count these events. */
static struct fid_cntr *open_counter(uint64_t events)
{
    struct fi_cntr_attr attr = {.events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_NONE};
    struct fid_cntr *counter;
    if (fi_cntr_open(fabric.domain, &attr, &counter, NULL) != 0)
        return NULL;
    if (fi_ep_bind(fabric.ep, &counter->fid, events) == 0)
        return counter;
    fi_close(&counter->fid);
    return NULL;
}

static void open_unconnected(void)
{
    struct fi_av_attr av_attr = {.type = FI_AV_TABLE, .count = (size_t)runtime_job.peer_count};
    fabric_check(fi_av_open(fabric.domain, &av_attr, &fabric.av, NULL), "fi_av_open");
    fabric_check(fi_endpoint(fabric.domain, fabric.info, &fabric.ep, NULL), "fi_endpoint");
    fabric_check(fi_ep_bind(fabric.ep, &fabric.av->fid, 0), "fi_ep_bind of the address vector");
    fabric_check(fi_ep_bind(fabric.ep, &fabric.cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION),
                 "fi_ep_bind of the completion queue");
    if (fabric.info->ep_attr->protocol == FI_PROTO_SHM)
        fabric.served = open_counter(FI_REMOTE_READ | FI_REMOTE_WRITE);
    quirks_before_enable();
    fabric_check(fi_enable(fabric.ep), "fi_enable");
}

static void open_endpoint(void)
{
    struct fi_info *info = fabric.info;
    info->tx_attr->op_flags = 0; /* each call says how it completes */
    info->rx_attr->op_flags = FI_COMPLETION;
    fabric_check(fabric_library.fabric(info->fabric_attr, &fabric.fabric, NULL), "fi_fabric");
    fabric_check(fi_domain(fabric.fabric, info, &fabric.domain, NULL), "fi_domain");
    const bool has_descriptor = open_queue();
    if (info->ep_attr->type == FI_EP_MSG)
        connections_open();
    else
        open_unconnected();
    int queue_fd;
    struct fid *waited_on = fabric.wait_set ? &fabric.wait_set->fid : &fabric.cq->fid;
    if (!has_descriptor || fi_control(waited_on, FI_GETWAIT, &queue_fd) != 0)
        queue_fd = -1;
    quirks_after_enable();
    sleep_open(queue_fd);
}

/* rxm sends each atomic as one message on the peer's connection, and applies it as it arrives. It states
 * ordered sizes of 0 all the same, because reads and writes take another way. verbs holds each atomic back
 * until the connection's earlier ones have been answered. */
static bool orders_all_atomics(const struct fi_info *info)
{
    const uint64_t all =
        FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
    const struct fi_ep_attr *attr = info->ep_attr;
    if (attr->protocol == FI_PROTO_EFA) /* numbers each atomic, and its target applies them by number */
        return true;
    return attr->protocol == FI_PROTO_RXM || attr->protocol == FI_PROTO_RDMA_CM_IB_RC ||
           ((info->tx_attr->msg_order & all) == all &&
            MIN(attr->max_order_raw_size, attr->max_order_war_size) >= SLOT_BYTES);
}

static void settle_traits(void)
{
    const struct fi_info *info = fabric.info;
    uint32_t protocol = info->ep_attr->protocol;
    const bool blocks = fabric_provider_is_bare(info) && info->ep_attr->type == FI_EP_RDM;
    fabric.needs_descriptors = info->domain_attr->mr_mode & FI_MR_LOCAL;
    /* verbs has no completion beyond the acknowledgement of the target's adapter. */
    fabric.write_flags = FI_COMPLETION | (fabric_is_verbs() ? FI_TRANSMIT_COMPLETE : FI_DELIVERY_COMPLETE);
    if (info->ep_attr->max_msg_size < SLOT_BYTES)
        runtime_fatal("provider %s cannot serve: it lacks messages of %d bytes", info->fabric_attr->prov_name,
                      SLOT_BYTES);
    fabric_traits = (struct fabric_traits){
        .provider = fabric_provider_name(info),
        .device = info->domain_attr->name,
        .software = fabric_provider_is_software(info) && !setting_number(SETTING_FABRIC_DIRECT, 1),
        .cpu_atomics = (protocol == FI_PROTO_RXM || protocol == FI_PROTO_SHM || protocol == FI_PROTO_EFA) &&
                       info->domain_attr->data_progress == FI_PROGRESS_MANUAL,
        .updates_in_order =
            orders_all_atomics(info) || (info->tx_attr->msg_order & (FI_ORDER_WAW | FI_ORDER_ATOMIC_WAW)),
        .atomics_in_order = orders_all_atomics(info),
        .blocks = blocks,
        .packet_bytes = blocks ? TCP_PACKET_BYTES : FABRIC_PACKET_MOST,
        .writes_in_order = fabric_is_verbs() && info->tx_attr->msg_order & FI_ORDER_WAW &&
                           info->ep_attr->max_order_waw_size >= SLOT_BYTES,
        .most_bytes = MIN(info->ep_attr->max_msg_size, (size_t)1 << 30),
        .copied_bytes = fabric.needs_descriptors
                            ? SLOT_BYTES
                            : MIN(MAX(info->tx_attr->inject_size, COPIED_LEAST), SLOT_BYTES),
    };
}

void fabric_open_entry(struct fi_info *info)
{
    fabric.info = info;
    fabric.secret = runtime_random(); /* until rank 0 tells its own */
    peer_table_open(&fabric.peers, sizeof *fabric.peers);
    open_endpoint();
    settle_traits();
    fabric.peers[runtime_job.rank] = (struct fabric_peer){
        .secret = fabric.secret, .alias = (uint32_t)runtime_job.rank, .credits = (uint8_t)slots.credits};
    slots_open();
    atomic_open();
    fabric_traits.open = true;
}

bool fabric_reopen_unconnected(void)
{
    struct fi_info *info = fabric_query_unconnected(fabric.info);
    if (info) {
        fabric_close();
        fabric_open_entry(info);
    }
    return info;
}

/* Collective. libfabric offers verbs' atomics without asking the adapter, and some have none. */
static void fall_back_without_atomics(void)
{
    bool able = trial_of_atomics();
    runtime_publish("fabric.atomics", &able, sizeof able);
    runtime_exchange();
    int unable = -1;
    do
        runtime_lookup(++unable, "fabric.atomics", &able, sizeof able);
    while (able && unable + 1 < runtime_job.size);
    if (able)
        return;
    if (!fabric_reopen_unconnected())
        runtime_fatal("the adapter of rank %d has no atomics, and libfabric offers no verbs;ofi_rxm", unable);
    if (runtime_job.rank == unable)
        runtime_warn(
            "adapter %s has no atomics, so verbs;ofi_rxm is used, where the target's CPU applies them",
            fabric_traits.device);
}

/* Both ends must count the same credits, and jobs differ in size. */
void fabric_add_peer(int peer, int alias, uint64_t secret, const void *address, size_t size)
{
    struct fabric_peer *to = &fabric.peers[peer];
    to->secret = secret;
    to->alias = (uint32_t)alias;
    to->credits = (uint8_t)(slots.credits && peer_is_guest(peer) ? CREDITS_LEAST : slots.credits);
    if (fabric.listener)
        connection_set_address(peer, address, size);
    else if (fi_av_insert(fabric.av, address, 1, &to->address, 0, NULL) == 1)
        to->ep = fabric_provider_is_bare(fabric.info) ? NULL : fabric.ep;
    else
        runtime_fatal("provider %s does not accept the address of rank %d", fabric_traits.provider, peer);
}

static void exchange_addresses(void)
{
    char address[ADDRESS_MOST];
    size_t size = sizeof address;
    fabric_check(fi_getname(fabric_named(), address, &size), "fi_getname");
    runtime_publish("fabric.address", address, size);
    runtime_publish(FABRIC_HOST_KEY, runtime_job.host, strnlen(runtime_job.host, HOST_NAME_MAX));
    if (runtime_job.rank == 0)
        runtime_publish("fabric.secret", &fabric.secret, sizeof fabric.secret);
    runtime_exchange();
    runtime_lookup(0, "fabric.secret", &fabric.secret, sizeof fabric.secret);
    for (int peer = 0; peer < runtime_job.size; peer++) {
        size = runtime_lookup(peer, "fabric.address", address, sizeof address);
        fabric_add_peer(peer, runtime_job.rank, fabric.secret, address, size);
    }
}

void fabric_open(void)
{
    int *guard = descriptors_guard();
    fabric.several_hosts = runtime_job.host_count > 1;
    const char *failure = fabric_load(fabric.several_hosts);
    if (failure)
        runtime_fatal("a job on several nodes needs libfabric, and %s cannot be loaded: %s",
                      setting_text(SETTING_LIBFABRIC), failure);
    quirks_before_query();
    fabric_open_entry(fabric_choose());
    if (fabric_is_verbs())
        fall_back_without_atomics();
    fabric_restore_process();
    exchange_addresses();
    quirks_after_addresses();
    descriptors_settle(guard, true);
}

void fabric_begin_shutdown(void)
{
    fabric.shutting_down = true;
}

void fabric_close(void)
{
    fabric_traits.open = false;
    sleep_close();
    if (fabric.listener)
        connections_close();
    /* A region that is bound to the endpoint must close before it. Otherwise the endpoint goes first, since
     * its posted receives still use one. */
    bool bound = fabric.info->domain_attr->mr_mode & FI_MR_ENDPOINT;
    if (bound)
        fabric_regions_close();
    fi_close(&fabric.ep->fid);
    if (!bound)
        fabric_regions_close();
    if (fabric.served)
        fi_close(&fabric.served->fid);
    fi_close(&fabric.cq->fid);
    if (fabric.wait_set)
        fi_close(&fabric.wait_set->fid);
    if (fabric.av)
        fi_close(&fabric.av->fid);
    fi_close(&fabric.domain->fid);
    fi_close(&fabric.fabric->fid);
    packet_close();
    slots_close();
    fabric_library.freeinfo(fabric.info);
    peer_table_close(&fabric.peers);
    fabric = (struct fabric_endpoint){.several_hosts = fabric.several_hosts};
}
