/* A frame is four 32-bit words in network order (type, rank, value, size), and then the data. */
#include "tools/mpiexec/wire.h"

#include <arpa/inet.h>

void wire_encode(struct evbuffer *buffer, const struct message *message)
{
    uint32_t header[] = {htonl(message->type), htonl((uint32_t)message->rank),
                         htonl((uint32_t)message->value), htonl((uint32_t)message->size)};
    evbuffer_add(buffer, header, sizeof header);
    if (message->size)
        evbuffer_add(buffer, message->data, message->size);
}

enum wire_result wire_decode(struct evbuffer *buffer, struct message *message)
{
    uint32_t header[4];
    if (evbuffer_copyout(buffer, header, sizeof header) < WIRE_HEADER_SIZE)
        return WIRE_INCOMPLETE;
    size_t size = ntohl(header[3]);
    if (ntohl(header[0]) >= MESSAGE_TYPE_COUNT || size > WIRE_DATA_MAX)
        return WIRE_CORRUPT;
    if (evbuffer_get_length(buffer) < WIRE_HEADER_SIZE + size)
        return WIRE_INCOMPLETE;
    const char *frame = (const char *)evbuffer_pullup(buffer, (ev_ssize_t)(WIRE_HEADER_SIZE + size));
    if (!frame)
        return WIRE_CORRUPT;
    *message = (struct message){.type = (enum message_type)ntohl(header[0]),
                                .rank = (int)ntohl(header[1]),
                                .value = (int)ntohl(header[2]),
                                .data = frame + WIRE_HEADER_SIZE,
                                .size = size};
    return WIRE_MESSAGE;
}
