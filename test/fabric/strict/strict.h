/* A libfabric that passes for a hardware provider, and holds its caller to that provider's documented rules.
 * ORIEL_LIBFABRIC loads it, and STRICT_RULES names the provider: cxi, verbs (under rxm), or ib, which has the
 * atomics of a verbs adapter itself. tcp;ofi_rxm moves the bytes, or with STRICT_NIC=1 only the messages. A
 * broken rule aborts. What a NIC is merely allowed to do, such as reorder or refuse, it does at random. */
#ifndef ORIEL_TEST_STRICT_H
#define ORIEL_TEST_STRICT_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <sys/queue.h>

enum { INJECT_BYTES = 192, QUEUE_SIZE = 512, REGIONS_MOST = 100 };

struct rules {
    const char *name, *provider;
    uint32_t protocol;
    int mr_mode;
    uint64_t mode;
    size_t key_bytes, message_bytes;
    size_t regions, regions_stated; /* 0 states no limit */
    /* The last two take one aligned element a call. cxi orders only updates, and only on request. */
    enum { ATOMICS_OF_RXM, ATOMICS_OF_CXI, ATOMICS_OF_IB } atomics;
    bool slingshot; /* no IP addresses; a VNI; a cache of registrations; delivery-complete on request */
};
extern const struct rules *rules;
extern bool plays_nic;

/* The one endpoint that is really open, and what the caller has made of it. */
extern struct real {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    int held_fd; /* readable while operations are held back: a NIC would not wait to be polled */
    bool enabled, selective, updates_in_order;
} real;

struct region {
    struct fid_mr mr, *inner;
    const char *base;
    size_t size, users;
    uint64_t access;
    bool bound, enabled;
};

enum kind { SEND, RECEIVE, READ, WRITE, UPDATE, FETCH, COMPARE };

struct operation {
    TAILQ_ENTRY(operation) link;
    enum kind kind;
    unsigned delay;
    void *context;
    uint64_t flags, address, key;
    fi_addr_t peer;
    void *local, *compare, *result;
    size_t size, count;
    enum fi_datatype type;
    enum fi_op op;
    struct region *region;
    char injected[INJECT_BYTES];
};

#define REQUIRE(condition, rule) ((condition) ? (void)0 : violation(rule))
_Noreturn void violation(const char *rule);
/* Below the limit; the same sequence for each rank in each run, unless STRICT_SEED says otherwise. */
unsigned draw(unsigned limit);

/* FI_THREAD_DOMAIN: one call at a time. */
#define SERIAL __attribute__((cleanup(serial_leave), unused)) int serial_ = serial_enter()
int serial_enter(void);
void serial_leave(const int *unused);

extern struct fi_ops_mr region_ops;
size_t regions_open(void);
/* The region that the descriptor names, which must cover the buffer. NULL where the rules ask for none. */
struct region *region_covering(void *const *descriptor, const void *buffer, size_t size, uint64_t access);

extern struct fi_ops_msg message_ops;
extern struct fi_ops_rma rma_ops;
extern struct fi_ops_atomic atomic_ops;
extern struct fi_ops_cq queue_ops;
bool operations_need_polling(void);
void operations_close(void);
/* For tests, which find it with dlsym: how many atomics this process has issued. */
size_t strict_atomics(void);

/* Gives the descriptor by which other processes find the adapter, or -1 without STRICT_NIC. */
int nic_open(void);
void nic_meet(fi_addr_t peer, pid_t process, int file);
void nic_expose(const struct region *region);
void nic_withdraw(const struct region *region);
/* Does all of a read, a write or an atomic. */
void nic_apply(const struct operation *it);

#endif
