/* A libfabric that passes for a hardware provider, and holds its caller to that provider's documented rules.
 * ORIEL_LIBFABRIC loads it, and STRICT_RULES names the provider: cxi or verbs. tcp;ofi_rxm moves the bytes.
 * A broken rule aborts. What a NIC is merely allowed to do, such as reorder or refuse, it does at random. */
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

enum { INJECT_BYTES = 192, QUEUE_SIZE = 512 };

struct rules {
    const char *name, *provider;
    uint32_t protocol;
    int mr_mode;
    uint64_t mode;
    size_t key_bytes, message_bytes;
    size_t regions, regions_stated; /* 0 states no limit */
    bool nic_atomics;               /* one element a call, no product, only updates in order, on request */
};
extern const struct rules *rules;

/* The one endpoint that is really open, and what the caller has made of it. */
extern struct real {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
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

#endif
