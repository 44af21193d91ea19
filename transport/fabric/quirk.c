/* Works round faults of the tcp and shm providers. docs/fabric.md lists them. */
#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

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
 * straight between our buffers and the socket, so small ones do. It reads this before a provider is chosen.
 */
void quirks_before_query(void)
{
    if (!is_old_library() || access("/dev/infiniband", F_OK) == 0 || getenv("FI_OFI_RXM_BUFFER_SIZE"))
        return;
    setenv("FI_OFI_RXM_BUFFER_SIZE", "2048", 0);
    setenv("FI_OFI_RXM_EAGER_LIMIT", "16384", 0);
}

/* The old tcp provider announces each completion by a byte on a socket pair. Its next poll finds the pair in
 * its epoll set and reads the byte back: three more system calls. Moved up into the completion queue's set,
 * on which only we wait, the byte still wakes a sleeper but stays until fi_trywait, and no other is written
 * meanwhile. */
static void lift_completion_signals(int top, int set)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/self/fdinfo/%d", set);
    FILE *members = fopen(text, "re");
    if (!members)
        return;
    while (fgets(text, sizeof text, members)) {
        if (strncmp(text, "tfd:", 4) != 0)
            continue;
        int member = (int)strtol(text + 4, NULL, 10), domain;
        if (getsockopt(member, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) != 0)
            lift_completion_signals(top, member);
        else if (domain == AF_UNIX &&
                 epoll_ctl(top, EPOLL_CTL_ADD, member, &(struct epoll_event){.events = EPOLLIN}) == 0)
            epoll_ctl(set, EPOLL_CTL_DEL, member, NULL);
    }
    fclose(members);
}

/* The tcp provider reads a new connection's greeting with blocking calls, so a stranger who stops halfway
 * would hang the rank. Accepted sockets inherit the listener's time limit. */
static void limit_greetings(void)
{
    struct sockaddr_storage own, other;
    size_t size = sizeof own;
    DIR *fds = fi_getname(&fabric.ep->fid, &own, &size) == 0 ? opendir("/proc/self/fd") : NULL;
    if (!fds)
        return;
    for (const struct dirent *entry; (entry = readdir(fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        socklen_t other_size = sizeof other;
        if (getsockname(fd, (struct sockaddr *)&other, &other_size) == 0 && other_size == size &&
            memcmp(&own, &other, size) == 0)
            setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1000},
                       sizeof(struct timeval));
    }
    closedir(fds);
}

void quirks_before_enable(void)
{
    /* Enabling makes a file, which is safe from a kill only once every rank has got this far. */
    if (is_provider("shm"))
        runtime_exchange();
}

void quirks_after_enable(int queue_fd)
{
    fabric.atomic_bytes = SLOT_BYTES;
    /* shm frees the buffer of an atomic twice if it is delivery-complete and fetches nothing. */
    fabric.atomics_must_fetch = is_provider("shm");
    if (is_provider("tcp;ofi_rxm") && is_old_library()) {
        fabric.atomic_bytes = SMALL_BUFFER - RXM_ATOMIC_HEADER; /* the peer's buffers may be the small ones */
        lift_completion_signals(queue_fd, queue_fd);
    }
    if (is_provider("tcp;ofi_rxm") || is_provider("net;ofi_rxm"))
        limit_greetings();
}

static int greetings;

static void count_greeting(int peer, const void *packet, size_t size)
{
    (void)peer, (void)packet, (void)size;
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
