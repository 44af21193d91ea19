/* Works round faults of the tcp, net, shm and efa providers. docs/fabric.md lists them. */
#include <arpa/inet.h>

#include "transport/fabric/internal.h"

enum { SMALL_BUFFER = 2048, RXM_ATOMIC_HEADER = 128 };

static bool is_provider(const char *name)
{
    return strcmp(fabric.info->fabric_attr->prov_name, name) == 0;
}

/* libfabric 1.18 replaced the tcp provider with another of the same name. */
static bool is_old_library(void)
{
    return fabric_library.version() < FI_VERSION(1, 18);
}

/* rxm fills two pools of 1,024 buffers, 35 MB at the size of a packet. Over the old tcp provider, packets go
 * straight between our buffers and sockets, so small ones do. It reads this before a provider is chosen. */
void quirks_before_query(void)
{
    if (!is_old_library() || access("/dev/infiniband", F_OK) == 0 || getenv("FI_OFI_RXM_BUFFER_SIZE"))
        return;
    setenv("FI_OFI_RXM_BUFFER_SIZE", "2048", 0);
    setenv("FI_OFI_RXM_EAGER_LIMIT", "16384", 0);
}

/* Until 1.18.1 a bare provider's fi_trywait does nothing, so the first completion leaves the descriptor
 * readable for good. fi_wait on a wait set clears it. */
struct fid_wait *quirks_open_wait_set(void)
{
    struct fid_wait *set = NULL;
    if (fabric_provider_is_bare(fabric.info) && fabric_library.version() < FI_VERSION(1, 19))
        fabric_check(fi_wait_open(fabric.fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD}, &set),
                     "fi_wait_open");
    return set;
}

/* From 1.16 to 1.19 efa makes a file for shm even with that turned off, and names it after its address.
 * Nobody sends through it, and a peer that does not find it goes on, so it can go before a kill leaves it. */
static void remove_efa_file(void)
{
    struct {
        struct in6_addr gid;
        uint16_t queue_pair, padding;
        uint32_t key;
        char rest[ADDRESS_MOST];
    } own;
    char gid[INET6_ADDRSTRLEN], name[2 * INET6_ADDRSTRLEN];
    if (fi_getname(&fabric.ep->fid, &own, &(size_t){sizeof own}) != 0)
        return;
    snprintf(name, sizeof name, "%s_%04x_%08" PRIx32 "_%04x", inet_ntop(AF_INET6, &own.gid, gid, sizeof gid),
             own.queue_pair, own.key, getuid());
    shm_unlink(name);
}

void quirks_before_enable(void)
{
    /* Enabling makes a file, which is safe from a kill only once every rank has got this far. */
    if (is_provider("shm"))
        runtime_exchange();
}

void quirks_after_enable(void)
{
    if (fabric_is_efa())
        remove_efa_file();
    fabric.atomic_bytes = SLOT_BYTES;
    /* shm frees the buffer of an atomic twice if it is delivery-complete and fetches nothing. */
    fabric.atomics_must_fetch = is_provider("shm");
    if (is_provider("tcp;ofi_rxm") && is_old_library())
        fabric.atomic_bytes = SMALL_BUFFER - RXM_ATOMIC_HEADER; /* the peer's buffers may be the small ones */
    sockets_limit_greetings();
}

static int greetings;

static void count_greeting(int peer UNUSED, const void *packet UNUSED, size_t size UNUSED)
{
    greetings++;
}

/* shm names each endpoint's memory in /dev/shm, where a kill would leave it. A peer that has sent us a packet
 * has mapped ours, so once all have, the name can go. */
void quirks_after_addresses(void)
{
    char name[ADDRESS_MOST] = "";
    size_t size = sizeof name - 1;
    if (!is_provider("shm") || fi_getname(&fabric.ep->fid, name, &size) != 0)
        return;
    greetings = 0;
    void *packet = NULL;
    for (int greeted = 0; greeted < runtime_job.size || greetings < runtime_job.size;) {
        if (!packet && greeted < runtime_job.size)
            packet = fabric_packet_take();
        if (packet && fabric_packet_send((runtime_job.rank + greeted) % runtime_job.size, packet, 0)) {
            packet = NULL;
            greeted++;
        } else if (!fabric_poll(count_greeting)) {
            sched_yield();
        }
    }
    const char *prefix = strstr(name, "://");
    shm_unlink(prefix ? prefix + 3 : name);
    runtime_exchange(); /* no other packet may come to count_greeting */
}
