/* Registers memory, in whichever way the provider's mr_mode asks, and no more often than is needed.
 *
 * A region is open while it has users. It is listed while its memory is sure to stay, and whoever needs a
 * buffer inside it then becomes one more user. A window lists its region until it deregisters it. A segment
 * of the shared heap is listed at its first need, and pinned for as long. It is kept, as by one more user,
 * until the heap wants pages back or room runs out. Nothing else is listed, because the program could free it
 * behind our back. The progress lock guards all this. */
#include "transport/fabric/internal.h"
#include "transport/lock.h"
#include "transport/node/memory.h"

enum { ANY_ACCESS = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE };

struct fabric_region {
    struct span span;
    struct fid_mr *mr;
    size_t users;
    bool kept;
    void **listed; /* the set that holds it, or NULL. Of windows that overlap, only the first is listed */
    LIST_ENTRY(fabric_region) link;
};

static LIST_HEAD(, fabric_region) regions;
static size_t region_count;
static void *of_windows, *of_heap;

/* The key is all that guards a region against whoever can reach the endpoint. Its upper half is the job's
 * secret, which a stranger knows no better, and which a table of all peers' keys need not repeat. */
static uint64_t choose_key(void)
{
    const struct fi_domain_attr *attr = fabric.info->domain_attr;
    if (attr->mr_mode & FI_MR_PROV_KEY)
        return 0;
    const size_t bytes = attr->mr_key_size;
    const uint64_t key = fabric.secret << 32 | runtime_random() >> 32;
    return bytes > 0 && bytes < sizeof key ? key & ((UINT64_C(1) << 8 * bytes) - 1) : key;
}

/* The job goes on, by copies and messages, but should not be slow in silence. Without its first buffers it
 * ends, with a message of its own. */
static void warn_of_locked_memory(size_t size)
{
    static bool warned;
    const uint64_t limit = runtime_limit(RLIMIT_MEMLOCK);
    if (warned || !fabric_traits.open || limit == RLIM_INFINITY)
        return;
    warned = true;
    runtime_warn("%s cannot pin %zu KiB more under a limit of %ju KiB, so that memory is served slowly, by "
                 "copies; " FABRIC_MEMLOCK_REMEDY,
                 fabric_traits.provider, size >> 10, (uintmax_t)limit >> 10);
}

static void unlist(struct fabric_region *region)
{
    if (region->listed)
        span_remove(region->listed, &region->span);
    region->listed = NULL;
}

void fabric_release(struct fabric_region *region)
{
    if (--region->users > 0)
        return;
    fabric_check(fi_close(&region->mr->fid), "fi_close of a region");
    if (region->listed == &of_heap)
        node_memory_unpin(region->span);
    unlist(region);
    LIST_REMOVE(region, link);
    region_count--;
    free(region);
}

/* Closes the heap's regions that nothing else uses. True if there was one. */
static bool make_room(void)
{
    const size_t before = region_count;
    for (struct fabric_region *region = LIST_FIRST(&regions), *next; region; region = next) {
        next = LIST_NEXT(region, link);
        if (region->kept && region->users == 1)
            fabric_release(region);
    }
    return region_count < before;
}

struct fabric_region *fabric_region_open(const void *base, size_t size, uint64_t access)
{
    const struct fi_domain_attr *attr = fabric.info->domain_attr;
    if (attr->mr_cnt != 0 && region_count >= attr->mr_cnt && !make_room())
        return NULL;
    /* Where peers name offsets, that of an aligned element must be aligned too. */
    const size_t lead = (uintptr_t)base % alignof(max_align_t);
    const struct span span = {(uintptr_t)base - lead, lead + size};
    struct fid_mr *mr;
    int result, tries = 8;
    do
        result =
            fi_mr_reg(fabric.domain, (void *)span.start, span.size, access, 0, choose_key(), 0, &mr, NULL);
    while (result == -FI_ENOKEY ? --tries > 0 : result == -FI_ENOMEM && make_room());
    if (result == -FI_ENOMEM)
        warn_of_locked_memory(size);
    if (result != 0)
        return NULL;
    if ((attr->mr_mode & FI_MR_ENDPOINT) &&
        (fi_mr_bind(mr, &fabric.ep->fid, 0) != 0 || fi_mr_enable(mr) != 0)) {
        fi_close(&mr->fid);
        return NULL;
    }
    struct fabric_region *region = runtime_alloc(1, sizeof *region);
    *region = (struct fabric_region){.span = span, .mr = mr, .users = 1};
    LIST_INSERT_HEAD(&regions, region, link);
    region_count++;
    return region;
}

void *fabric_region_descriptor(const struct fabric_region *region)
{
    return fi_mr_desc(region->mr);
}

static struct fabric_region *open_listed(void **set, struct span span)
{
    struct fabric_region *region = fabric_region_open((void *)span.start, span.size, ANY_ACCESS);
    if (region && span_insert(set, &region->span))
        region->listed = set;
    return region;
}

static void stop_keeping(struct span segment)
{
    LOCK_THIS_BLOCK();
    struct fabric_region *region = (void *)span_holding(&of_heap, segment.start, segment.size);
    if (region && region->kept) {
        region->kept = false;
        fabric_release(region);
    }
}

/* One registration serves a segment: an adapter may offer few, and programs make thousands of windows. */
static struct fabric_region *hold_in_heap(const void *base, size_t size)
{
    struct fabric_region *region = (void *)span_holding(&of_heap, (uintptr_t)base, size);
    if (!region) {
        node_memory_wants_pages = stop_keeping;
        const struct span segment = node_memory_pin(base, size);
        if (!segment.size)
            return NULL;
        if (!(region = open_listed(&of_heap, segment))) {
            node_memory_unpin(segment);
            return NULL;
        }
        region->kept = true;
    }
    region->users++;
    return region;
}

struct fabric_region *fabric_region_hold(const void *base, size_t size, uint64_t access)
{
    struct fabric_region *region = (void *)span_holding(&of_windows, (uintptr_t)base, size);
    if (region)
        region->users++;
    else if (!(region = hold_in_heap(base, size)))
        region = fabric_region_open(base, size, access);
    return region;
}

static struct fabric_region *with_key(struct fabric_region *region, struct fabric_key *key)
{
    if (region) {
        key->key = fi_mr_key(region->mr);
        key->address_bias = fabric.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? 0 : region->span.start;
    }
    return region;
}

struct fabric_region *fabric_hold(const void *base, size_t size, struct fabric_key *key)
{
    return with_key(fabric_region_hold(base, size, FI_REMOTE_READ), key);
}

struct fabric_region *fabric_register(void *base, size_t size, struct fabric_key *key)
{
    struct fabric_region *region = hold_in_heap(base, size);
    return with_key(region ? region : open_listed(&of_windows, (struct span){(uintptr_t)base, size}), key);
}

void fabric_keep_private(struct fabric_region *region)
{
    if (region->listed == &of_windows)
        unlist(region);
}

void fabric_deregister(struct fabric_region *region)
{
    fabric_keep_private(region);
    fabric_release(region);
}

void fabric_regions_close(void)
{
    for (struct fabric_region *region = LIST_FIRST(&regions), *next; region; region = next) {
        next = LIST_NEXT(region, link);
        region->users = 1;
        fabric_release(region);
    }
}
