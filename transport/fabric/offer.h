/* The ways onto the network that a node offers to the others while they agree on one. */
#pragma once

#include "transport/fabric/adapter.h"
#include "transport/fabric/internal.h"

enum { OFFERS_MOST = 64 };

struct offer {
    char provider[32];
    char device[ADAPTER_NAME_MOST];
    bool software;
    uint8_t prefix; /* the bits of the address that name its subnet */
    uint32_t speed; /* of its network interface, or 0 */
    union {
        struct sockaddr any; /* AF_UNSPEC where the provider's addresses are not IP's */
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
};

/* Best first. Published up to the last offer in use. */
struct offers {
    uint64_t token; /* a probe that does not bring it is a stranger's, or was meant for another host */
    bool named;     /* by the user, and so not put to the test: a firewall may let only RDMA through */
    bool has_adapter;
    size_t count;
    struct offer list[OFFERS_MOST];
};

/* offer.c */
void offers_gather(const struct fi_info *entries, struct offers *offers);
/* False for an entry that this job cannot use. */
bool offer_of_entry(const struct fi_info *entry, struct offer *offer);
/* The entry to open for an offer, for freeinfo. NULL if there is none. */
struct fi_info *offer_entry(const struct fi_info *entries, const struct offer *wanted);
/* Endpoints of one kind can address each other. */
bool offer_same_kind(const struct offer *a, const struct offer *b);
bool offer_same_address(const struct offer *a, const struct offer *b);
bool offer_same_place(const struct offer *a, const struct offer *b);
/* Adapters without IP addresses all lead to one network. Those with addresses do if they share a subnet. */
bool offer_same_network(const struct offer *a, const struct offer *b);
/* For a message. Valid until the next call. */
const char *offers_text(const struct offers *offers);

/* nearest.c */
/* False, having done nothing, on a host with fewer than two adapters. */
bool nearest_publish(void);
/* This rank's among its node's offers. It needs an exchange since nearest_publish. */
const struct offer *nearest_offer(const struct offers *offers);

/* unused.c: for a host that has an adapter, and offers none. */
void unused_adapter_warn(const struct fi_info *entries);

/* probe.c: finds by TCP connections which of a node's addresses the others reach. */
enum { PROBED_MOST = 8 };
/* Listens on each address, and writes the ports into the offers. */
void probe_listen(struct offers *own, int *listeners);
void probe_visit(const struct offers *targets, size_t count);
/* After every node's visits: keeps the offers that all its visitors reached, and closes the listeners. */
void probe_judge(struct offers *own, const int *listeners, size_t visitors);
