/* Finds which of a node's addresses the others reach, by trying them all at once.
 *
 * A visitor connects and leaves the node's token. The kernel queues both, so the node need not be listening
 * actively, and it counts the tokens afterwards. An address that another machine answers to, as with a
 * container bridge that is alike on every host, brings none. */
#include <poll.h>

#include "transport/fabric/offer.h"

enum {
    PATIENCE_MS = 5000, /* lets a lost SYN be sent again twice */
    GRACE_MS = 200,     /* for a node's other addresses, once one has answered */
};

static long now_ms(void)
{
    return (long)(runtime_now() / 1000000);
}

static int open_socket(const struct offer *offer)
{
    return socket(offer->address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int fabric_port_range(int *last)
{
    const char *low = getenv("FI_TCP_PORT_LOW_RANGE"), *high = getenv("FI_TCP_PORT_HIGH_RANGE");
    *last = high ? (int)MIN(strtol(high, NULL, 10), UINT16_MAX) : 0;
    return low ? (int)MIN(strtol(low, NULL, 10), UINT16_MAX) : 0;
}

static int listen_on(struct offer *offer)
{
    int fd = open_socket(offer);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    int last, port = fabric_port_range(&last);
    socklen_t size = sizeof offer->address;
    do {
        offer->address.v4.sin_port = htons((uint16_t)port); /* at the same place in both families */
        if (bind(fd, &offer->address.any, size) == 0 && listen(fd, 4 * PROBED_MOST) == 0 &&
            getsockname(fd, &offer->address.any, &size) == 0)
            return fd;
    } while (++port <= last);
    close(fd);
    return -1;
}

void probe_listen(struct offers *own, int *listeners)
{
    for (size_t i = 0; i < own->count; i++)
        listeners[i] = own->list[i].address.any.sa_family == AF_UNSPEC ? -1 : listen_on(&own->list[i]);
}

static int start_connecting(const struct offer *offer)
{
    int fd = offer->address.any.sa_family == AF_UNSPEC ? -1 : open_socket(offer);
    if (fd >= 0 && connect(fd, &offer->address.any, sizeof offer->address) != 0 && errno != EINPROGRESS) {
        close(fd);
        return -1;
    }
    return fd;
}

void probe_visit(const struct offers *targets, size_t count)
{
    struct pollfd tries[PROBED_MOST * OFFERS_MOST];
    size_t total = count * OFFERS_MOST, open = 0, unanswered = count;
    for (size_t i = 0; i < total; i++) {
        const struct offers *target = &targets[i / OFFERS_MOST];
        int fd = i % OFFERS_MOST < target->count ? start_connecting(&target->list[i % OFFERS_MOST]) : -1;
        tries[i] = (struct pollfd){.fd = fd, .events = POLLOUT};
        open += fd >= 0;
    }
    bool answered[PROBED_MOST] = {false};
    for (long end = now_ms() + PATIENCE_MS, left; open > 0 && (left = end - now_ms()) > 0;) {
        if (poll(tries, total, (int)left) <= 0)
            continue;
        for (size_t i = 0; i < total; i++) {
            if (!tries[i].revents)
                continue;
            size_t node = i / OFFERS_MOST;
            const struct offers *target = &targets[node];
            bool connected = send(tries[i].fd, &target->token, sizeof target->token, MSG_NOSIGNAL) > 0;
            close(tries[i].fd);
            tries[i].fd = -1;
            open--;
            /* A lesser provider's answer does not cut short the wait for the best one. */
            if (connected && !answered[node] &&
                offer_same_kind(&target->list[i % OFFERS_MOST], target->list)) {
                answered[node] = true;
                if (--unanswered == 0)
                    end = now_ms() + GRACE_MS;
            }
        }
    }
    for (size_t i = 0; i < total; i++)
        if (tries[i].fd >= 0)
            close(tries[i].fd);
}

static size_t count_tokens(int listener, uint64_t token, size_t wanted)
{
    size_t count = 0;
    long end = now_ms() + PATIENCE_MS;
    for (int fd;
         count < wanted && now_ms() < end && (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        uint64_t brought = 0;
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, GRACE_MS);
        count += recv(fd, &brought, sizeof brought, MSG_DONTWAIT) == sizeof brought && brought == token;
        close(fd);
    }
    return count;
}

void probe_judge(struct offers *own, const int *listeners, size_t visitors)
{
    size_t kept = 0;
    for (size_t i = 0; i < own->count; i++) {
        if (own->list[i].address.any.sa_family == AF_UNSPEC ||
            count_tokens(listeners[i], own->token, visitors) == visitors)
            own->list[kept++] = own->list[i];
        if (listeners[i] >= 0)
            close(listeners[i]);
    }
    own->count = kept;
}
