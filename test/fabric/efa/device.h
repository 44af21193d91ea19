/* A stand-in for an EFA device. Preloaded into each rank, it replaces the calls of libibverbs and libefa, so
 * that libfabric's real efa provider runs on it. A process has one device, and one queue pair at a time.
 *
 *   SYSFS_PATH       the device's sysfs tree, which the file build makes, and where ranks meet
 *   EFA_GENERATION   0: sends only; 1: RDMA reads too; 2: and RDMA writes
 *   EFA_SEED         decides which packet overtakes which
 *   EFA_REPORT       a file that gets a line for each kind of thing that has happened
 *
 * To the provider each two ranks are one host, so that it has peers both on its own and on others. */
#ifndef EFA_DEVICE_H
#define EFA_DEVICE_H

#include <infiniband/efadv.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum { MTU = 8928, SEND_QUEUE = 512, RECEIVE_QUEUE = 512, SEGMENTS = 2, RANKS_MOST = 256 };

#define REQUIRE(condition, rule) ((condition) ? (void)0 : violation(rule))
_Noreturn void violation(const char *rule);

static inline void *pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): verbs passes addresses as numbers
}

/* device.c */
struct station {
    uint32_t queue_pair; /* its number: the rank, plus one */
    uint16_t host;
};
extern struct station self;
unsigned draw(unsigned limit);
void *allocate(size_t size);
/* Reports the event, if this is its first time. */
#define REPORT(event)            \
    do {                         \
        static bool reported;    \
        if (!reported)           \
            report_event(event); \
        reported = true;         \
    } while (0)
void report_event(const char *event);

/* memory.c */
void memory_open(void);
/* The segment's bytes, which must be registered. */
void *memory_of(const struct ibv_sge *segment);
/* An RDMA read or write, in which the other process takes no part. False if it has no such region. */
bool memory_move(bool write, const struct ibv_sge *local, uint32_t queue_pair, uint32_t key,
                 uint64_t address);

/* wire.c */
struct packet {
    struct station from;
    uint32_t key, size; /* the key is that of the queue pair that it is meant for */
    char data[MTU];
};
void wire_open(void);
void wire_close(void);
enum delivery { DELIVERED, NO_ROOM, NOBODY };
enum delivery wire_send(uint32_t queue_pair, const struct packet *packet);
/* One of the packets that have come, and not always the oldest. Valid until the next call, or NULL. */
const struct packet *wire_receive(void);

/* queues.c */
extern const struct ibv_context_ops queue_operations;

#pragma GCC visibility pop

#endif
