/* The network: reliable and unordered. Packets travel as datagrams between unix sockets, and wait at their
 * target, which takes them in a seeded random order. */
#include "device.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { WAITING_MOST = 24 };

/* A socket for each target, so that one that has stopped does not use up the others' buffer. */
static int inbox, outboxes[RANKS_MOST];
static struct packet *waiting[WAITING_MOST]; /* oldest first; then buffers that are free */
static unsigned waiting_count;

static int open_socket(uint32_t queue_pair, bool own)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "efa.%s.%u", getenv("PMIX_NAMESPACE"), queue_pair);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    REQUIRE(fd > 0, "there are descriptors");
    const struct sockaddr *address = (const struct sockaddr *)&name;
    if (own)
        REQUIRE(bind(fd, address, sizeof name) == 0, "a rank has one queue pair at a time");
    else
        (void)connect(fd, address, sizeof name); /* sending will tell */
    return fd;
}

void wire_open(void)
{
    inbox = open_socket(self.queue_pair, true);
    for (size_t i = 0; i < WAITING_MOST; i++)
        waiting[i] = allocate(sizeof(struct packet));
}

void wire_close(void)
{
    close(inbox);
    for (size_t i = 0; i < RANKS_MOST; i++)
        if (outboxes[i])
            close(outboxes[i]);
    memset(outboxes, 0, sizeof outboxes);
    for (size_t i = 0; i < WAITING_MOST; i++)
        free(waiting[i]);
    waiting_count = 0;
}

enum delivery wire_send(uint32_t queue_pair, const struct packet *packet)
{
    if (!outboxes[queue_pair])
        outboxes[queue_pair] = open_socket(queue_pair, false);
    if (send(outboxes[queue_pair], packet, offsetof(struct packet, data) + packet->size, 0) >= 0)
        return DELIVERED;
    return errno == EAGAIN ? NO_ROOM : NOBODY;
}

const struct packet *wire_receive(void)
{
    while (waiting_count < WAITING_MOST && recv(inbox, waiting[waiting_count], sizeof(struct packet), 0) > 0)
        waiting_count++;
    /* Now and then even a lone packet lingers, so that the next can catch up. */
    if (waiting_count == 0 || (waiting_count == 1 && draw(8) == 0))
        return NULL;
    unsigned index = draw(waiting_count--);
    struct packet *packet = waiting[index];
    if (index > 0 && waiting[0]->from.queue_pair == packet->from.queue_pair)
        REPORT("overtaking");
    memmove((void *)&waiting[index], (void *)&waiting[index + 1], (waiting_count - index) * sizeof packet);
    waiting[waiting_count] = packet;
    return packet;
}
