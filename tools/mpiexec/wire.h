/* The messages between mpiexec and a daemon, and their framing. */
#ifndef MPIEXEC_WIRE_H
#define MPIEXEC_WIRE_H

#include <event2/buffer.h>
#include <stdbool.h>

/* A daemon's first words, after whatever a login script prints. The number is the protocol's. */
#define WIRE_GREETING "oriel daemon 3 " PACKAGE_VERSION "\n"

enum { WIRE_HEADER_SIZE = 16, WIRE_DATA_MAX = 1 << 28, TRACE_STREAM = 3 };

enum message_type {
    MESSAGE_HEARTBEAT,
    MESSAGE_FENCE, /* data: up, what the host's ranks published; down, what all did */
    MESSAGE_INPUT, /* down, data for standard input, or none at its end; up, a request for more */
    /* To a daemon. */
    MESSAGE_PLAN,   /* value: which host it is, unless it is in a Slurm step */
    MESSAGE_PAUSE,  /* value: 1 to stop reading the ranks' output, 0 to go on */
    MESSAGE_SIGNAL, /* value: the signal for every rank */
    MESSAGE_STOP,
    MESSAGE_ANSWER,  /* rank; data: to its question */
    MESSAGE_INQUIRE, /* every rank is to tell its facts */
    MESSAGE_SAMPLE,  /* rank; up, data: where its stack says that it is, or nothing */
    /* From a daemon. */
    MESSAGE_OUTPUT,   /* rank; value: the descriptor, or TRACE_STREAM; data */
    MESSAGE_JOINED,   /* rank */
    MESSAGE_FINISHED, /* rank */
    MESSAGE_EXITED,   /* rank; value: the wait status */
    MESSAGE_FAILED,   /* rank; value: the job's exit status; data: the cause */
    MESSAGE_DONE,
    MESSAGE_QUESTION, /* rank; data: as runtime/launcher.h says */
    MESSAGE_TYPE_COUNT
};

struct message {
    enum message_type type;
    int rank, value;
    const char *data;
    size_t size;
};

enum wire_result { WIRE_MESSAGE, WIRE_INCOMPLETE, WIRE_CORRUPT };

void wire_encode(struct evbuffer *buffer, const struct message *message);
/* Looks at the first message. Its data lasts until the caller drains WIRE_HEADER_SIZE + size bytes. */
enum wire_result wire_decode(struct evbuffer *buffer, struct message *message);

#endif
