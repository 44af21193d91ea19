/* A port's name holds its machine, a secret, and its TCP port with the addresses that lead there.
 *
 * A caller sends the secret, and waits in the kernel's queue. Whoever accepts checks it and sends a byte. The
 * caller confirms with another, so that one whose time has run out is passed over like a stranger. */
#include "transport/port.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "transport/fabric/fabric.h"
#include "transport/helper.h"
#include "transport/progress.h"

enum { ADDRESSES_MOST = 16, ADDRESS_BYTES = 48, SECRET_DIGITS = 32, SILENCE_SECONDS = 3600 };
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static struct port {
    struct port *next;
    int listener;
    char secret[SECRET_DIGITS + 1];
} * ports;

struct lifeline {
    struct lifeline *next;
    int connection;
    struct peer_identity peer;
    pthread_t watcher;
    atomic_bool dropped;
};
static struct lifeline *lifelines;

struct name {
    uint64_t machine;
    char secret[SECRET_DIGITS + 1], number[8], addresses[PORT_NAME_MOST];
};

/* Blanks and a line's end around it do no harm. */
static bool parse(const char *text, struct name *name)
{
    char machine[17];
    if (sscanf(text, " oriel/%16[0-9a-f]/%32[0-9a-f]/%7[0-9]/%1023s", machine, name->secret, name->number,
               name->addresses) != 4)
        return false;
    name->machine = strtoull(machine, NULL, 16);
    return strlen(name->secret) == SECRET_DIGITS;
}

static bool transfer(int connection, const char *out, size_t out_size, char *in, size_t in_size,
                     uint64_t limit)
{
    for (struct progress_waiter waiter = {0}; out_size || in_size;) {
        const ssize_t sent = out_size ? send(connection, out, out_size, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
        if (sent < 0 && errno != EAGAIN)
            return false;
        const ssize_t got = in_size ? recv(connection, in, in_size, MSG_DONTWAIT) : 0;
        if ((in_size && got == 0) || (got < 0 && errno != EAGAIN))
            return false;
        if (sent > 0)
            out += sent, out_size -= (size_t)sent;
        if (got > 0)
            in += got, in_size -= (size_t)got;
        if (sent > 0 || got > 0)
            waiter = (struct progress_waiter){0};
        else if (runtime_now() > limit)
            return false;
        else
            progress_wait(&waiter);
    }
    return true;
}

bool port_exchange(int connection, const void *out, size_t out_size, void *in, size_t in_size)
{
    return transfer(connection, out, out_size, in, in_size, NEVER);
}

/* A socket that listens there or is connecting there, or -1 with errno. The kernel shows a listener no caller
 * that has sent nothing. */
static int open_socket(const char *address, const char *number, bool listens)
{
    struct addrinfo *place;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = listens ? 0 : AI_NUMERICHOST};
    if (getaddrinfo(address, number, &hints, &place) != 0) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    int fd = descriptors_lift(socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (listens) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){SILENCE_SECONDS}, sizeof(int));
    }
    if (fd >= 0 && (listens ? bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, SOMAXCONN)
                            : connect(fd, place->ai_addr, place->ai_addrlen) && errno != EINPROGRESS)) {
        close(fd);
        fd = -1;
    }
    freeaddrinfo(place);
    return fd;
}

static void list_addresses(char *list)
{
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    int count = 1;
    list += sprintf(list, "127.0.0.1");
    for (const struct ifaddrs *at = all; at && count < ADDRESSES_MOST; at = at->ifa_next) {
        char text[ADDRESS_BYTES];
        if (at->ifa_addr && (at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
            !getnameinfo(at->ifa_addr, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0,
                         NI_NUMERICHOST) &&
            !strchr(text, '%')) { /* a link-local one means nothing on another host */
            list += sprintf(list, ",%s", text);
            count++;
        }
    }
    freeifaddrs(all);
}

const char *port_open(const char *address, int number, char name[PORT_NAME_MOST])
{
    char list[ADDRESSES_MOST * ADDRESS_BYTES], service[12];
    int listener, last = number;
    number = number ? number : fabric_port_range(&last);
    do {
        (void)sprintf(service, "%d", number);
        listener = open_socket(address ? address : "::", service, true);
        if (listener < 0 && !address && errno == EAFNOSUPPORT)
            listener = open_socket("0.0.0.0", service, true);
    } while (listener < 0 && ++number <= last);
    if (listener < 0)
        return strerror(errno);
    struct sockaddr_storage own;
    socklen_t size = sizeof own;
    getsockname(listener, (struct sockaddr *)&own, &size);
    getnameinfo((struct sockaddr *)&own, size, list, sizeof list, service, sizeof service,
                NI_NUMERICHOST | NI_NUMERICSERV);
    if (!strcmp(list, "::") || !strcmp(list, "0.0.0.0"))
        list_addresses(list);
    struct port *port = runtime_alloc(1, sizeof *port);
    *port = (struct port){.next = ports, .listener = listener};
    ports = port;
    (void)sprintf(port->secret, "%016" PRIx64 "%016" PRIx64, runtime_random(), runtime_random());
    (void)sprintf(name, "oriel/%" PRIx64 "/%s/%s/%s", runtime_machine_id(), port->secret, service, list);
    return NULL;
}

/* The link to the port, or to NULL. */
static struct port **find(const char *text)
{
    struct name name;
    const bool valid = parse(text, &name);
    struct port **link = &ports;
    while (*link && !(valid && !strcmp((*link)->secret, name.secret)))
        link = &(*link)->next;
    return link;
}

static void close_port(struct port **link)
{
    struct port *port = *link;
    *link = port->next;
    shutdown(port->listener, SHUT_RDWR); /* a forked child may hold it too */
    close(port->listener);
    free(port);
}

static const char not_ours[] = "this process has no open port of that name";

const char *port_close(const char *name)
{
    if (!*find(name))
        return not_ours;
    close_port(find(name));
    return NULL;
}

/* Another thread may close the port during any wait. The comparison's time tells nothing of the secret. */
const char *port_accept(const char *name, int *connection)
{
    struct progress_waiter waiter = {0};
    for (const struct port *port; (port = *find(name)); progress_wait(&waiter)) {
        *connection = descriptors_lift(accept4(port->listener, NULL, NULL, SOCK_CLOEXEC));
        if (*connection < 0 && (errno == EMFILE || errno == ENFILE))
            return strerror(errno);
        if (*connection < 0)
            continue;
        const struct port copy = *port;
        char brought[SECRET_DIGITS];
        int differs = !transfer(*connection, NULL, 0, brought, sizeof brought, runtime_now() + SECOND);
        for (size_t i = 0; i < sizeof brought; i++)
            differs |= brought[i] ^ copy.secret[i];
        if (!differs && port_exchange(*connection, "", 1, brought, 1))
            return NULL;
        close(*connection);
    }
    return not_ours;
}

/* The first address is for the port's own machine. From another, all the rest are tried at once. */
static int call(struct name *name, uint64_t limit, int *error)
{
    struct pollfd tries[ADDRESSES_MOST];
    nfds_t count = 0;
    char *rest = name->addresses;
    const bool here = name->machine == runtime_machine_id();
    for (char *address; count < (here ? 1 : ADDRESSES_MOST) && (address = strsep(&rest, ","));) {
        if (!here && (!strncmp(address, "127.", 4) || !strcmp(address, "::1")))
            continue;
        tries[count] = (struct pollfd){.fd = open_socket(address, name->number, false), .events = POLLOUT};
        if (tries[count].fd >= 0)
            count++;
        else
            *error = errno;
    }
    int winner = -1;
    while (count > 0) {
        PROGRESS_UNTIL(winner >= 0 || poll(tries, count, 0) > 0 || runtime_now() > limit);
        nfds_t i = 0;
        while (i < count - 1 && !tries[i].revents)
            i++;
        if (winner < 0 && tries[i].revents &&
            !getsockopt(tries[i].fd, SOL_SOCKET, SO_ERROR, error, &(socklen_t){sizeof *error}) && !*error)
            winner = tries[i].fd;
        else
            close(tries[i].fd);
        tries[i] = tries[--count];
    }
    return winner;
}

const char *port_connect(const char *text, int64_t seconds, int *connection)
{
    struct name name;
    if (!parse(text, &name))
        return "that is not a name that MPI_Open_port gave";
    const uint64_t limit =
        seconds > 0 && seconds < INT_MAX ? runtime_now() + (uint64_t)seconds * SECOND : NEVER;
    int error = ENETUNREACH;
    *connection = call(&name, limit, &error);
    if (*connection >= 0 && transfer(*connection, name.secret, SECRET_DIGITS, &(char){0}, 1, limit) &&
        port_exchange(*connection, "", 1, NULL, 0))
        return NULL;
    if (*connection >= 0)
        close(*connection);
    return runtime_now() > limit ? "nobody accepted in time; the hint 'timeout' gives more seconds"
           : *connection >= 0 || error == ECONNREFUSED ? "the port is closed"
                                                       : strerror(error);
}

/* Whoever lets go sends a byte first. */
static void *watch(void *argument)
{
    const struct lifeline *lifeline = argument;
    if (recv(lifeline->connection, &(char){0}, 1, 0) == 1 || lifeline->dropped)
        return NULL;
    runtime_await_verdict();
    if (!lifeline->dropped)
        runtime_fatal("rank %d on %s, of a job that is connected to this one, has ended without MPI_Finalize",
                      lifeline->peer.rank, lifeline->peer.host_name);
    return NULL;
}

struct lifeline *lifeline_hold(int connection, int peer)
{
    struct lifeline *lifeline = runtime_alloc(1, sizeof *lifeline);
    *lifeline = (struct lifeline){.next = lifelines, .connection = connection, .peer = *peer_guest(peer)};
    fcntl(connection, F_SETFL, 0);
    helper_thread(&lifeline->watcher, watch, lifeline);
    return lifelines = lifeline;
}

void lifeline_drop(struct lifeline *lifeline)
{
    struct lifeline **link = &lifelines;
    while (*link && *link != lifeline)
        link = &(*link)->next;
    if (!*link)
        return;
    *link = lifeline->next;
    lifeline->dropped = true;
    send(lifeline->connection, "", 1, MSG_NOSIGNAL);
    shutdown(lifeline->connection, SHUT_RDWR);
    pthread_join(lifeline->watcher, NULL);
    close(lifeline->connection);
    free(lifeline);
}

void ports_finish(void)
{
    while (ports)
        close_port(&ports);
    while (lifelines)
        lifeline_drop(lifelines);
}
