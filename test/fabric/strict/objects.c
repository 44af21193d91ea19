/* The strict layer's exported functions, and the objects that lead to its endpoint. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "strict.h"

/* From fi_cxi(7), fi_verbs(7), fi_rxm(7) and fi_mr(3), with smaller limits so that tests reach them. The
 * verbs rules borrow efa's FI_CONTEXT2, which neither provider asks for. */
static const struct rules all_rules[] = {
    {.name = "cxi",
     .provider = "cxi",
     .protocol = FI_PROTO_CXI,
     .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
     .key_bytes = 8,
     .message_bytes = UINT32_MAX,
     .regions = REGIONS_MOST,
     .regions_stated = REGIONS_MOST,
     .atomics = ATOMICS_OF_CXI,
     .slingshot = true},
    {.name = "verbs",
     .provider = "verbs;ofi_rxm",
     .protocol = FI_PROTO_RXM,
     .mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
     .mode = FI_CONTEXT2,
     .key_bytes = 4,
     .message_bytes = 2 << 20,
     .regions = 24},
    {.name = "ib",
     .provider = "verbs;ofi_rxm", /* a name that Oriel takes unasked; the protocol says who applies atomics */
     .protocol = FI_PROTO_RDMA_CM_IB_RC,
     .mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
     .key_bytes = 4,
     .message_bytes = 8 << 20,
     .regions = REGIONS_MOST,
     .atomics = ATOMICS_OF_IB},
};

const struct rules *rules;
bool plays_nic;
struct real real;
static void *library;
static unsigned seed;
static atomic_bool entered;

#define REAL(function) ((__typeof__(function) *)dlsym(library, #function))

void violation(const char *rule)
{
    fprintf(stderr, "strict layer: broken rule: %s\n", rule);
    abort();
}

unsigned draw(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

int serial_enter(void)
{
    REQUIRE(!atomic_exchange(&entered, true), "one thread at a time calls a domain");
    return 0;
}

void serial_leave(const int *unused)
{
    (void)unused;
    entered = false;
}

static unsigned number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? (unsigned)strtoul(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start(void)
{
    const char *name = getenv("STRICT_RULES");
    for (size_t i = 0; name && i < sizeof all_rules / sizeof *all_rules; i++)
        if (strcmp(name, all_rules[i].name) == 0)
            rules = &all_rules[i];
    REQUIRE(rules, "STRICT_RULES is cxi, verbs or ib");
    plays_nic = number_in("STRICT_NIC");
    REQUIRE(!plays_nic || rules->atomics != ATOMICS_OF_RXM, "STRICT_NIC goes with cxi or ib");
    seed = 1000 * number_in("STRICT_SEED") + number_in("PMIX_RANK");
    library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library, "libfabric.so.1 can be loaded");
}

uint32_t fi_version(void)
{
    return REAL(fi_version)();
}

const char *fi_strerror(int number)
{
    return REAL(fi_strerror)(number);
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

static int find_real_provider(uint32_t version)
{
    struct fi_info *hints = fi_dupinfo(NULL);
    hints->fabric_attr->prov_name = strdup("tcp;ofi_rxm");
    hints->caps = FI_MSG | FI_RMA | FI_ATOMIC;
    hints->addr_format = FI_SOCKADDR_IN;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->mr_mode = rules->mr_mode & FI_MR_VIRT_ADDR ? FI_MR_BASIC : 0;
    int result = REAL(fi_getinfo)(version, NULL, NULL, 0, hints, &real.info);
    fi_freeinfo(hints);
    return result;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **found)
{
    (void)node, (void)service, (void)flags;
    uint64_t orders = FI_ORDER_SAS | FI_ORDER_ATOMIC_WAW;
    if (rules->atomics == ATOMICS_OF_IB)
        orders |= FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR;
    if (!hints || hints->ep_attr->type == FI_EP_MSG || (~hints->domain_attr->mr_mode & rules->mr_mode) ||
        (~hints->mode & rules->mode) || (hints->tx_attr->msg_order & ~orders) ||
        (!real.info && find_real_provider(version) != 0))
        return -FI_ENODATA;
    struct fi_info *info = *found = fi_dupinfo(real.info);
    free(info->fabric_attr->prov_name);
    info->fabric_attr->prov_name = strdup(rules->provider);
    info->mode = rules->mode;
    info->ep_attr->protocol = rules->protocol;
    info->ep_attr->max_msg_size = rules->message_bytes;
    info->domain_attr->mr_mode = rules->mr_mode;
    info->domain_attr->mr_key_size = rules->key_bytes;
    info->domain_attr->mr_cnt = rules->regions_stated;
    info->tx_attr->inject_size = INJECT_BYTES;
    info->tx_attr->size = QUEUE_SIZE;
    info->tx_attr->msg_order = rules->atomics == ATOMICS_OF_CXI ? hints->tx_attr->msg_order : orders;
    if (rules->atomics == ATOMICS_OF_IB)
        info->ep_attr->max_order_raw_size = info->ep_attr->max_order_war_size = rules->message_bytes;
    if (rules->slingshot) {
        free(info->domain_attr->name);
        info->domain_attr->name = strdup("cxi0");
        info->addr_format = FI_ADDR_CXI;
        info->src_addrlen = sizeof(uint32_t);
        memset(info->src_addr, 0, info->src_addrlen);
    }
    return 0;
}

/* The real objects stand behind ours. */
static int bind_endpoint(struct fid *fid, struct fid *object, uint64_t flags)
{
    (void)fid;
    REQUIRE(!real.enabled, "objects are bound before fi_enable");
    if (object->fclass != FI_CLASS_CQ)
        return fi_ep_bind(real.ep, &real.av->fid, flags);
    real.selective = flags & FI_SELECTIVE_COMPLETION;
    return fi_ep_bind(real.ep, &real.cq->fid, FI_TRANSMIT | FI_RECV);
}

static int wait_set = -1;

static int control(struct fid *fid, int command, void *argument)
{
    if (fid->fclass == FI_CLASS_EP && command == FI_ENABLE) {
        real.enabled = true;
        return fi_enable(real.ep);
    }
    REQUIRE(fid->fclass == FI_CLASS_CQ && command == FI_GETWAIT,
            "fi_control enables, or asks for a descriptor");
    int real_fd, result = fi_control(&real.cq->fid, FI_GETWAIT, &real_fd);
    *(int *)argument = wait_set;
    return result ? result
                  : epoll_ctl(wait_set, EPOLL_CTL_ADD, real_fd, &(struct epoll_event){.events = EPOLLIN});
}

static int close_object(struct fid *fid)
{
    SERIAL;
    switch (fid->fclass) {
    case FI_CLASS_EP:
        REQUIRE(!(rules->mr_mode & FI_MR_ENDPOINT) || regions_open() == 0,
                "bound regions close before their endpoint");
        real.enabled = false;
        operations_close();
        return fi_close(&real.ep->fid);
    case FI_CLASS_CQ:
        REQUIRE(!real.enabled, "a queue closes after its endpoint");
        close(wait_set);
        close(real.held_fd);
        return fi_close(&real.cq->fid);
    case FI_CLASS_AV:
        return fi_close(&real.av->fid);
    case FI_CLASS_DOMAIN:
        REQUIRE(regions_open() == 0, "a domain closes after its regions");
        return fi_close(&real.domain->fid);
    default:
        return fi_close(&real.fabric->fid);
    }
}

static struct fi_ops object_ops = {.close = close_object, .bind = bind_endpoint, .control = control};

/* An endpoint's address. Where the rules have IP addresses, it begins like one. */
struct name {
    union {
        struct sockaddr_in ip;
        unsigned vni;
    };
    struct sockaddr_in inner;
    pid_t process;
    int nic;
};

static unsigned vni;

static int get_name(fid_t fid, void *address, size_t *size)
{
    (void)fid;
    struct name name = {.process = getpid(), .nic = nic_open()};
    int result = fi_getname(&real.ep->fid, &name.inner, &(size_t){sizeof name.inner});
    if (rules->slingshot)
        name.vni = vni;
    else
        name.ip = name.inner;
    if (*size < sizeof name)
        result = -FI_ETOOSMALL;
    else
        memcpy(address, &name, sizeof name);
    *size = sizeof name;
    return result;
}

static int insert_address(struct fid_av *av, const void *address, size_t count, fi_addr_t *peer,
                          uint64_t flags, void *context)
{
    (void)av;
    REQUIRE(count == 1 && peer, "one address a call, as this layer knows it");
    struct name name;
    memcpy(&name, address, sizeof name);
    REQUIRE(!rules->slingshot || name.vni == vni, "all ranks have the same VNI");
    int result = fi_av_insert(real.av, &name.inner, 1, peer, flags, context);
    if (plays_nic && result == 1)
        nic_meet(*peer, name.process, name.nic);
    return result;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
    (void)domain;
    static struct fi_ops_cm connection_ops = {.getname = get_name};
    static struct fid_ep endpoint = {.fid = {FI_CLASS_EP, NULL, &object_ops},
                                     .cm = &connection_ops,
                                     .msg = &message_ops,
                                     .rma = &rma_ops,
                                     .atomic = &atomic_ops};
    *ep = &endpoint;
    real.updates_in_order = info->tx_attr->msg_order & FI_ORDER_ATOMIC_WAW;
    return fi_endpoint(real.domain, real.info, &real.ep, context);
}

static int open_addresses(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av,
                          void *context)
{
    (void)domain;
    static struct fi_ops_av ops = {.insert = insert_address};
    static struct fid_av addresses = {{FI_CLASS_AV, NULL, &object_ops}, &ops};
    *av = &addresses;
    return fi_av_open(real.domain, attr, &real.av, context);
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
    (void)domain;
    static struct fid_cq queue = {{FI_CLASS_CQ, NULL, &object_ops}, &queue_ops};
    REQUIRE(attr->format == FI_CQ_FORMAT_MSG, "the queue has the format that this layer knows");
    *cq = &queue;
    wait_set = epoll_create1(EPOLL_CLOEXEC);
    real.held_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    epoll_ctl(wait_set, EPOLL_CTL_ADD, real.held_fd, &(struct epoll_event){.events = EPOLLIN});
    return fi_cq_open(real.domain, attr, &real.cq, context);
}

/* What cxi reads from the environment. Slurm's plug-in sets the first three for a step of several nodes. From
 * libfabric 2.5 on, a monitor that is named must have a cache to watch. */
static int check_slingshot(void)
{
    const char *devices = getenv("SLINGSHOT_DEVICES");
    if (!getenv("SLINGSHOT_VNIS") || !getenv("SLINGSHOT_SVC_IDS") || !devices || !strstr(devices, "cxi0"))
        return -FI_ENOSYS;
    vni = number_in("SLINGSHOT_VNIS");
    const char *monitor = getenv("FI_MR_CACHE_MONITOR");
    bool cache_is_off = getenv("FI_MR_CACHE_MAX_COUNT") && number_in("FI_MR_CACHE_MAX_COUNT") == 0;
    return monitor && strcmp(monitor, "disabled") != 0 && cache_is_off ? -FI_ENOSPC : 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
                       void *context)
{
    (void)fabric, (void)info;
    static struct fi_ops_domain ops = {
        .av_open = open_addresses, .cq_open = open_queue, .endpoint = open_endpoint};
    static struct fid_domain domain = {{FI_CLASS_DOMAIN, NULL, &object_ops}, &ops, &region_ops};
    int refusal = rules->slingshot ? check_slingshot() : 0;
    if (refusal)
        return refusal;
    nic_open();
    *opened = &domain;
    return fi_domain(real.fabric, real.info, &real.domain, context);
}

static int try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
    (void)fabric, (void)fids, (void)count;
    SERIAL;
    if (operations_need_polling())
        return -FI_EAGAIN;
    eventfd_read(real.held_fd, &(eventfd_t){0});
    return fi_trywait(real.fabric, &(struct fid *){&real.cq->fid}, 1);
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context)
{
    (void)attr;
    static struct fi_ops_fabric ops = {.domain = open_domain, .trywait = try_wait};
    static struct fid_fabric fabric = {.fid = {FI_CLASS_FABRIC, NULL, &object_ops}, .ops = &ops};
    *opened = &fabric;
    return REAL(fi_fabric)(real.info->fabric_attr, &real.fabric, context);
}
