/* Atomics: which ones the provider has, and how their operands reach it. */
#include "transport/fabric/internal.h"

_Static_assert((int)FABRIC_DOUBLE == FI_DOUBLE && (int)FABRIC_COMPARE_SWAP == FI_CSWAP, "as in libfabric");

static const uint8_t sizes[FABRIC_TYPES] = {1, 1, 2, 2, 4, 4, 8, 8, sizeof(float), sizeof(double)};
static uint16_t most[FABRIC_OPS][FABRIC_TYPES][2];

/* A slot must hold the operands, the values to compare and the results. */
static uint16_t query_most(enum fabric_op op, enum fabric_type type, bool fetch)
{
    fetch |= fabric.atomics_must_fetch;
    size_t count = 0, arrays = op == FABRIC_COMPARE_SWAP ? 3 : fetch ? 2 : 1;
    int result = -FI_EOPNOTSUPP;
    if (op == FABRIC_COMPARE_SWAP)
        result = fi_compare_atomicvalid(fabric.ep, (enum fi_datatype)type, (enum fi_op)op, &count);
    else if (fetch)
        result = fi_fetch_atomicvalid(fabric.ep, (enum fi_datatype)type, (enum fi_op)op, &count);
    else if (op != FABRIC_READ)
        result = fi_atomicvalid(fabric.ep, (enum fi_datatype)type, (enum fi_op)op, &count);
    return result == 0 ? (uint16_t)MIN(count, fabric.atomic_bytes / arrays / sizes[type]) : 0;
}

/* verbs offers more, but would add floating-point numbers as integers. Its atomic read and write are plain
 * RDMA, which no adapter keeps apart from its atomics. */
static void list_verbs_atomics(void)
{
    static const enum fabric_op native[] = {FABRIC_SUM, FABRIC_READ, FABRIC_COMPARE_SWAP};
    for (size_t i = 0; i < COUNT_OF(native); i++)
        for (int fetch = 0; fetch < 2; fetch++)
            most[native[i]][FABRIC_INT64][fetch] = most[native[i]][FABRIC_UINT64][fetch] = 1;
}

void atomic_open(void)
{
    memset(most, 0, sizeof most);
    if (fabric_is_verbs())
        list_verbs_atomics();
    if (fabric_is_verbs() || fabric_provider_is_bare(fabric.info))
        return;
    for (enum fabric_op op = 0; op < FABRIC_OPS; op++)
        for (enum fabric_type type = 0; type < FABRIC_TYPES; type++)
            for (int fetch = 0; fetch < 2; fetch++)
                most[op][type][fetch] = query_most(op, type, fetch);
    if (!most[FABRIC_COMPARE_SWAP][FABRIC_UINT64][true] || !most[FABRIC_SUM][FABRIC_UINT64][true])
        runtime_fatal("provider %s cannot serve: it lacks 64-bit fetch-and-add or compare-and-swap",
                      fabric.info->fabric_attr->prov_name);
}

size_t fabric_atomic_most(enum fabric_op op, enum fabric_type type, bool fetch)
{
    return most[op][type][fetch];
}

/* Points the atomic at copies in the slot. FI_INJECT would not do: rxm then writes no completion entry. */
static void stage(struct fabric_atomic *atomic, size_t bytes, struct slot *slot)
{
    char *room = slot->data;
    if (atomic->op != FABRIC_READ)
        memcpy(room, atomic->operand, bytes);
    atomic->operand = room;
    room += bytes;
    if (atomic->op == FABRIC_COMPARE_SWAP) {
        atomic->compare = memcpy(room, atomic->compare, bytes);
        room += bytes;
    }
    if (atomic->result) {
        slot->inbound = true;
        slot->user = atomic->result;
        slot->piece = bytes;
        slot->piece_offset = (size_t)(room - slot->data);
    }
    atomic->result = room;
}

static const void *verbs_operand(const void *staged)
{
    uint64_t value;
    memcpy(&value, staged, sizeof value);
    return fabric.operands_by_value ? (const void *)value : staged;
}

/* Always fetching, and a read adds zero. The msg forms lose their operands in libfabric before 2.2. */
static ssize_t post_on_verbs(const struct fabric_atomic *staged, uint64_t address, uint64_t key,
                             struct slot *slot)
{
    struct fid_ep *ep = fabric.peers[slot->peer].ep;
    void *descriptor = slot->descriptor;
    if (staged->op == FABRIC_COMPARE_SWAP)
        return fi_compare_atomic(ep, verbs_operand(staged->operand), 1, descriptor,
                                 verbs_operand(staged->compare), descriptor, staged->result, descriptor, 0,
                                 address, key, FI_UINT64, FI_CSWAP, slot);
    if (staged->op == FABRIC_READ)
        memset(slot->data, 0, sizeof(uint64_t));
    return fi_fetch_atomic(ep, verbs_operand(slot->data), 1, descriptor, staged->result, descriptor, 0,
                           address, key, FI_UINT64, FI_SUM, slot);
}

bool fabric_atomic(int peer, const struct fabric_atomic *atomic, uint64_t address,
                   const struct fabric_key *key, struct fabric_group *group)
{
    struct slot *slot = transfer_begin(peer, group);
    if (!slot)
        return false;
    struct fabric_atomic staged = *atomic;
    size_t count = atomic->count;
    stage(&staged, count * sizes[atomic->type], slot);
    if (fabric_is_verbs())
        return transfer_posted(post_on_verbs(&staged, address - key->address_bias, key->key, slot), slot);
    void **descriptor = &slot->descriptor;
    struct fi_msg_atomic message = {
        .msg_iov = &(struct fi_ioc){(void *)staged.operand, count},
        .desc = descriptor,
        .iov_count = 1,
        .addr = fabric.peers[peer].address,
        .rma_iov = &(struct fi_rma_ioc){address - key->address_bias, count, key->key},
        .rma_iov_count = 1,
        .datatype = (enum fi_datatype)atomic->type,
        .op = (enum fi_op)atomic->op,
        .context = slot,
    };
    struct fi_ioc compare = {(void *)staged.compare, count}, fetched = {staged.result, count};
    const uint64_t flags = fabric.write_flags;
    ssize_t result;
    if (atomic->op == FABRIC_COMPARE_SWAP)
        result = fi_compare_atomicmsg(fabric.ep, &message, &compare, descriptor, 1, &fetched, descriptor, 1,
                                      flags);
    else if (atomic->result || fabric.atomics_must_fetch)
        result = fi_fetch_atomicmsg(fabric.ep, &message, &fetched, descriptor, 1, flags);
    else
        result = fi_atomicmsg(fabric.ep, &message, flags);
    return transfer_posted(result, slot);
}
