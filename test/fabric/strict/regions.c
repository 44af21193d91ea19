/* The strict layer's memory regions: few, keyed by the provider, and useless until bound and enabled. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "strict.h"

static size_t open_count;

size_t regions_open(void)
{
    return open_count;
}

/* An adapter pins: registering gives a range all its pages, and the adapter goes on using those. */
static void pin(const char *base, size_t size)
{
    const size_t page = (size_t)getpagesize();
    for (size_t at = 0; at < size; at += page - (uintptr_t)(base + at) % page)
        (void)*(const volatile char *)(base + at);
}

static bool has_its_pages(const char *base, size_t size)
{
    const size_t page = (size_t)getpagesize(), lead = (uintptr_t)base % page;
    const size_t count = (lead + size + page - 1) / page;
    unsigned char *resident = malloc(count);
    bool all = mincore((void *)(base - lead), lead + size, resident) == 0;
    for (size_t i = 0; all && i < count; i++)
        all = resident[i] & 1;
    free(resident);
    return all;
}

static int close_region(struct fid *fid)
{
    SERIAL;
    struct region *region = (struct region *)fid;
    REQUIRE(region->users == 0, "a region outlives the operations that name it");
    REQUIRE(has_its_pages(region->base, region->size), "a region is closed before its pages are given back");
    if (plays_nic && region->enabled)
        nic_withdraw(region);
    int result = fi_close(&region->inner->fid);
    open_count--;
    free(region);
    return result;
}

static int bind_region(struct fid *fid, struct fid *object, uint64_t flags)
{
    (void)flags;
    REQUIRE(rules->mr_mode & FI_MR_ENDPOINT, "a region is bound only under FI_MR_ENDPOINT");
    REQUIRE(object->fclass == FI_CLASS_EP && real.enabled, "a region is bound to an enabled endpoint");
    ((struct region *)fid)->bound = true;
    return 0;
}

static void enable(struct region *region)
{
    region->enabled = true;
    region->mr.key = fi_mr_key(region->inner);
    if (plays_nic)
        nic_expose(region);
}

static int control_region(struct fid *fid, int command, void *argument)
{
    (void)argument;
    REQUIRE(command == FI_ENABLE && ((struct region *)fid)->bound, "a region is enabled after it is bound");
    enable((struct region *)fid);
    return 0;
}

static bool is_mapped(const char *base, size_t size)
{
    size_t lead = (uintptr_t)base % (size_t)getpagesize();
    return msync((void *)(base - lead), lead + size, MS_ASYNC) == 0;
}

static int open_region(struct fid *fid, const void *base, size_t size, uint64_t access, uint64_t offset,
                       uint64_t requested_key, uint64_t flags, struct fid_mr **mr, void *context)
{
    (void)fid, (void)requested_key;
    SERIAL;
    static struct fi_ops ops = {.close = close_region, .bind = bind_region, .control = control_region};
    static uint64_t next_key = UINT64_C(0xc41) << 40;
    REQUIRE(offset == 0, "a region's offset is 0");
    REQUIRE(rules->regions_stated == 0 || open_count < rules->regions_stated, "no more regions than mr_cnt");
    if (open_count == rules->regions)
        return -FI_ENOMEM;
    if (size == 0 || !is_mapped(base, size)) /* FI_MR_ALLOCATED */
        return -FI_EFAULT;
    pin(base, size);
    struct region *region = calloc(1, sizeof *region);
    *region = (struct region){.mr = {{FI_CLASS_MR, context, &ops}, region, FI_KEY_NOTAVAIL},
                              .base = base,
                              .size = size,
                              .access = access};
    int result = fi_mr_reg(real.domain, base, size, access, 0, next_key++, flags, &region->inner, NULL);
    REQUIRE(result == 0, "the provider underneath registers any memory");
    if (!(rules->mr_mode & FI_MR_ENDPOINT))
        enable(region);
    open_count++;
    *mr = &region->mr;
    return 0;
}

struct fi_ops_mr region_ops = {.reg = open_region};

struct region *region_covering(void *const *descriptor, const void *buffer, size_t size, uint64_t access)
{
    if (!(rules->mr_mode & FI_MR_LOCAL))
        return NULL;
    struct region *region = descriptor ? *descriptor : NULL;
    REQUIRE(region && region->enabled, "a local buffer has a descriptor");
    size_t offset = (uintptr_t)buffer - (uintptr_t)region->base;
    REQUIRE(offset <= region->size && size <= region->size - offset, "a local buffer lies in its region");
    REQUIRE(region->access & access, "a local region allows the access");
    return region;
}
