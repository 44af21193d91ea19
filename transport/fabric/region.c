/* Registers memory, in whichever way the provider's mr_mode asks. */
#include <stdlib.h>
#include <sys/queue.h>

#include "transport/fabric/internal.h"

struct fabric_region {
    struct fid_mr *mr;
    LIST_ENTRY(fabric_region) link;
};

static LIST_HEAD(, fabric_region) regions;
static size_t region_count;

/* The key is all that guards a region against whoever can reach the endpoint. Its upper half is the job's
 * secret, which a stranger knows no better, and which a table of all peers' keys need not repeat. */
static uint64_t choose_key(void)
{
    const struct fi_domain_attr *attr = fabric.info->domain_attr;
    if (attr->mr_mode & FI_MR_PROV_KEY)
        return 0;
    const size_t bytes = attr->mr_key_size;
    const uint64_t key = fabric.secret << 32 | fabric_random() >> 32;
    return bytes > 0 && bytes < sizeof key ? key & ((UINT64_C(1) << 8 * bytes) - 1) : key;
}

struct fabric_region *fabric_region_open(const void *base, size_t size, uint64_t access)
{
    const struct fi_domain_attr *attr = fabric.info->domain_attr;
    if (attr->mr_cnt != 0 && region_count >= attr->mr_cnt)
        return NULL;
    struct fid_mr *mr;
    int result, tries = 8;
    do
        result = fi_mr_reg(fabric.domain, base, size, access, 0, choose_key(), 0, &mr, NULL);
    while (result == -FI_ENOKEY && --tries > 0);
    if (result != 0)
        return NULL;
    if ((attr->mr_mode & FI_MR_ENDPOINT) &&
        (fi_mr_bind(mr, &fabric.ep->fid, 0) != 0 || fi_mr_enable(mr) != 0)) {
        fi_close(&mr->fid);
        return NULL;
    }
    struct fabric_region *region = runtime_alloc(1, sizeof *region);
    region->mr = mr;
    LIST_INSERT_HEAD(&regions, region, link);
    region_count++;
    return region;
}

void *fabric_region_descriptor(const struct fabric_region *region)
{
    return fi_mr_desc(region->mr);
}

struct fabric_region *fabric_register(void *base, size_t size, struct fabric_key *key)
{
    /* Where peers name offsets, that of an aligned element must be aligned too. */
    size_t lead = (uintptr_t)base % alignof(max_align_t);
    base = (char *)base - lead;
    struct fabric_region *region = fabric_region_open(base, lead + size, FI_REMOTE_READ | FI_REMOTE_WRITE);
    if (region) {
        key->key = fi_mr_key(region->mr);
        key->address_bias = fabric.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? 0 : (uintptr_t)base;
    }
    return region;
}

void fabric_deregister(struct fabric_region *region)
{
    fabric_check(fi_close(&region->mr->fid), "fi_close of a region");
    LIST_REMOVE(region, link);
    region_count--;
    free(region);
}

void fabric_regions_close(void)
{
    for (struct fabric_region *region = LIST_FIRST(&regions), *next; region; region = next) {
        next = LIST_NEXT(region, link);
        fabric_deregister(region);
    }
}
