/* What the stand-in device says of itself, and its objects that carry no data. */
#include "device.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#undef ibv_get_device_list
#undef ibv_query_port

enum { CAPS_RDMA_WRITE = 1 << 3 }; /* EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE, which older headers lack */

struct station self;
static struct ibv_device the_device = {.name = "efa_0"};
static unsigned generation, seed;

void violation(const char *rule)
{
    fprintf(stderr, "efa stand-in: broken rule: %s\n", rule);
    abort();
}

unsigned draw(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    REQUIRE(memory, "there is memory");
    return memory;
}

void report_event(const char *event)
{
    const char *name = getenv("EFA_REPORT");
    int fd = name ? open(name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd >= 0) {
        dprintf(fd, "%s\n", event);
        close(fd);
    }
}

static unsigned number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? (unsigned)strtoul(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start(void)
{
    unsigned rank = number_in("PMIX_RANK");
    REQUIRE(getenv("SYSFS_PATH") && rank + 1 < RANKS_MOST, "SYSFS_PATH is set, and the job is small");
    self = (struct station){rank + 1, (uint16_t)(rank / 2 + 1)};
    generation = number_in("EFA_GENERATION");
    seed = RANKS_MOST * number_in("EFA_SEED") + rank;
    snprintf(the_device.ibdev_path, sizeof the_device.ibdev_path, "%s/class/infiniband/%s",
             getenv("SYSFS_PATH"), the_device.name);
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct ibv_device **list = allocate(2 * sizeof *list);
    list[0] = &the_device;
    if (num_devices)
        *num_devices = 1;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free((void *)list);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct ibv_context *context = allocate(sizeof *context);
    *context = (struct ibv_context){
        .device = device, .ops = queue_operations, .cmd_fd = -1, .async_fd = -1, .num_comp_vectors = 4};
    return context;
}

int ibv_close_device(struct ibv_context *context)
{
    free(context);
    return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_UNNEEDED;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    *device_attr = (struct ibv_device_attr){.vendor_id = 0x1d0f,
                                            .vendor_part_id = 0xefa0 + generation,
                                            .max_mr_size = UINT64_C(1) << 36,
                                            .max_qp = RANKS_MOST,
                                            .max_qp_wr = SEND_QUEUE,
                                            .max_sge = SEGMENTS,
                                            .max_sge_rd = 1,
                                            .max_cq = 512,
                                            .max_cqe = 1 << 15,
                                            .max_mr = 1 << 18,
                                            .phys_port_cnt = 1};
    return 0;
}

int efadv_query_device(struct ibv_context *ibvctx, struct efadv_device_attr *attr, uint32_t inlen)
{
    (void)ibvctx;
    REQUIRE(inlen >= sizeof *attr, "libfabric was built with headers that know of RDMA");
    *attr = (struct efadv_device_attr){
        .max_sq_wr = SEND_QUEUE,
        .max_rq_wr = RECEIVE_QUEUE,
        .max_sq_sge = SEGMENTS,
        .max_rq_sge = SEGMENTS,
        .inline_buf_size = 32,
        .device_caps = EFADV_DEVICE_ATTR_CAPS_RNR_RETRY |
                       (generation >= 1 ? EFADV_DEVICE_ATTR_CAPS_RDMA_READ : 0) |
                       (generation >= 2 ? CAPS_RDMA_WRITE : 0),
        .max_rdma_size = generation >= 1 ? 1 << 30 : 0,
    };
    return 0;
}

/* The inline function of this name has cleared a whole ibv_port_attr. */
int ibv_query_port(struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr)
{
    (void)context, (void)port_num;
    struct ibv_port_attr *port = (struct ibv_port_attr *)port_attr;
    port->state = IBV_PORT_ACTIVE;
    port->max_mtu = port->active_mtu = IBV_MTU_4096;
    port->max_msg_sz = MTU;
    port->active_width = 2;
    port->active_speed = 32;
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
    (void)context, (void)port_num, (void)index;
    *gid = (union ibv_gid){.raw = {0xfe, 0x80, [15] = (uint8_t)self.host}};
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = allocate(sizeof *pd);
    pd->context = context;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    free(pd);
    return 0;
}

/* A host's address handle has the host's number, which is how a completion names the sender. */
struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct ibv_ah *ah = allocate(sizeof *ah);
    *ah = (struct ibv_ah){.context = pd->context, .pd = pd, .handle = attr->grh.dgid.raw[15]};
    return ah;
}

int efadv_query_ah(struct ibv_ah *ibvah, struct efadv_ah_attr *attr, uint32_t inlen)
{
    (void)inlen;
    attr->ahn = (uint16_t)ibvah->handle;
    return 0;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    free(ah);
    return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    (void)context;
    violation("nobody waits on efa's descriptor, which only fi_cq_sread clears");
}

/* Later versions ask for more, such as the queues' memory, and do without. Older headers lack these three. */
static int unsupported(void)
{
    return EOPNOTSUPP;
}
int query_mr(void) __asm__("efadv_query_mr") __attribute__((alias("unsupported")));
int query_cq(void) __asm__("efadv_query_cq") __attribute__((alias("unsupported")));
int query_queues(void) __asm__("efadv_query_qp_wqs") __attribute__((alias("unsupported")));
