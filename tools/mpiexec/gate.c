/* Keeps strangers away from the PMIx server. Its port is open to every user of the host, and one connection
 * that sends nothing, or a wrong handshake, blocks its only thread for good. PMIx has no hook for this, so
 * these two functions take the place of the C library's for it. Nothing else in mpiexec listens. */
#undef _GNU_SOURCE /* which declares accept with a union that no definition can match */
#define _DEFAULT_SOURCE

#include "tools/mpiexec/gate.h"

#include "tools/mpiexec/this_host.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { SILENCE_SECONDS = 3600, STRAGGLER_MS = 50, HANDSHAKE_MAX = 4096 };

const char *gate_secret;

/* The kernel holds a connection back until it has sent something. PMIx's small replies must not wait. */
EXPORTED int listen(int fd, int backlog)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){SILENCE_SECONDS}, sizeof(int));
    return (int)syscall(SYS_listen, fd, backlog);
}

/* A rank's handshake is one write, and holds the job's name. */
static int knows_secret(int fd)
{
    char handshake[HANDSHAKE_MAX];
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, STRAGGLER_MS); /* SYN cookies are not held back */
    ssize_t size = recv(fd, handshake, HANDSHAKE_MAX, MSG_PEEK | MSG_DONTWAIT);
    size_t length = strlen(gate_secret);
    for (ssize_t at = 0; at + (ssize_t)length <= size; at++)
        if (!memcmp(handshake + at, gate_secret, length))
            return 1;
    return 0;
}

EXPORTED int accept(int fd, struct sockaddr *address, socklen_t *length)
{
    int connection = (int)syscall(SYS_accept4, fd, address, length, SOCK_CLOEXEC);
    if (connection < 0 && errno == EMFILE) /* PMIx would stop listening, and leave the ranks waiting */
        this_host_fail(this_host.ranks[0], EXIT_FAILURE,
                       text_format("too many open files for %d ranks on this host; raise 'ulimit -n'",
                                   this_host.rank_count));
    if (connection < 0 || knows_secret(connection))
        return connection;
    close(connection);
    /* Every error makes some version of PMIx stop listening, so it gets a caller that has hung up. */
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -1;
    close(ends[1]);
    return ends[0];
}
