/* Sets what libfabric has no parameter for on the sockets of tcp and net, which it finds by their addresses.
 */
#include <sys/socket.h>

#include "transport/fabric/internal.h"

enum { DESCRIPTORS_MOST = 1 << 20, DESCRIPTORS_OF_OUR_OWN = 32 };

bool sockets_find_own(struct socket_end *own)
{
    const char *name = fabric.info->fabric_attr->prov_name;
    own->size = sizeof own->address;
    return (fabric_provider_is_bare(fabric.info) || !strcmp(name, "tcp;ofi_rxm") ||
            !strcmp(name, "net;ofi_rxm")) &&
           fi_getname(fabric_named(), &own->address, &own->size) == 0;
}

bool sockets_find_peer(int peer, struct socket_end *own, struct socket_end *other)
{
    if (!sockets_find_own(own))
        return false;
    other->size = own->size;
    if (!fabric.listener)
        return fi_av_lookup(fabric.av, fabric.peers[peer].address, &other->address, &other->size) == 0;
    memcpy(&other->address, &fabric.listeners[peer], other->size = MIN(own->size, sizeof *fabric.listeners));
    return true;
}

static bool has_end(int fd, bool far, const struct socket_end *end)
{
    struct sockaddr_storage address;
    socklen_t size = (socklen_t)end->size;
    /* Unlike getpeername, this answers while the socket is still connecting. */
    const int result = far ? getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &address, &size)
                           : getsockname(fd, (struct sockaddr *)&address, &size);
    return result == 0 && size == end->size && memcmp(&address, &end->address, size) == 0;
}

/* The provider reads a new connection's greeting with blocking calls, so a stranger who stops halfway would
 * hang the rank. Accepted sockets inherit the time limit of the listener. */
void sockets_limit_greetings(void)
{
    struct socket_end own;
    const int end = sockets_find_own(&own) ? (int)MIN(sysconf(_SC_OPEN_MAX), DESCRIPTORS_MOST) : 0;
    const int needed = runtime_job.size - runtime_job.node_size + DESCRIPTORS_OF_OUR_OWN;
    if (end && end < needed && runtime_job.rank == 0) /* the provider would wait in silence for a free one */
        runtime_warn(
            "warning: 'ulimit -n' is %d, but a rank that talks to all others needs %d; the job may hang", end,
            needed);
    for (int fd = 0, listens = 0; fd < end && !listens; fd++)
        if (has_end(fd, false, &own) &&
            getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) == 0 && listens)
            setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1000},
                       sizeof(struct timeval));
}

void sockets_close_on_exec(int peer)
{
    struct socket_end own, other;
    if (!sockets_find_peer(peer, &own, &other))
        return;
    for (int fd = STDERR_FILENO; (fd = descriptors_next_inherited(fd)) >= 0;)
        if (has_end(fd, false, &own) || has_end(fd, true, &other))
            fcntl(fd, F_SETFD, FD_CLOEXEC);
}
