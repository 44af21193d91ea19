/* Registered memory, and RDMA. The origin reads the target's table of regions, and then moves the bytes. */
#include "device.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#undef ibv_reg_mr

enum { REGIONS = 1 << 14 };

/* A key is an index here, and above that a serial number, so that a stale one is refused. */
static struct region {
    uint64_t start, size;
    uint32_t key, access;
} regions[REGIONS];

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    static uint32_t serial;
    for (int tries = 0; tries < REGIONS; tries++) {
        struct region *region = &regions[++serial % REGIONS];
        if (region->key || !serial)
            continue;
        *region = (struct region){(uintptr_t)addr, length, serial, (uint32_t)access};
        struct ibv_mr *mr = allocate(sizeof *mr);
        *mr = (struct ibv_mr){
            .context = pd->context, .pd = pd, .addr = addr, .length = length, .lkey = serial, .rkey = serial};
        return mr;
    }
    errno = ENOMEM;
    return NULL;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned access)
{
    REQUIRE(iova == (uintptr_t)addr, "regions are addressed by virtual address");
    return ibv_reg_mr(pd, addr, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    regions[mr->lkey % REGIONS].key = 0;
    free(mr);
    return 0;
}

static bool covers(const struct region *region, uint32_t key, uint64_t address, uint64_t size)
{
    return region->key == key && address >= region->start && address + size <= region->start + region->size;
}

void *memory_of(const struct ibv_sge *segment)
{
    REQUIRE(!segment->length ||
                covers(&regions[segment->lkey % REGIONS], segment->lkey, segment->addr, segment->length),
            "a local buffer lies in the region of its key");
    return pointer(segment->addr);
}

/* Where a rank leaves its process and the address of its table. */
struct owner {
    pid_t process;
    struct region *regions;
};

static FILE *open_owner(uint32_t queue_pair, const char *mode)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/%s.%u", getenv("SYSFS_PATH"), getenv("PMIX_NAMESPACE"), queue_pair);
    FILE *file = fopen(name, mode);
    REQUIRE(file, "ranks can meet in SYSFS_PATH");
    return file;
}

void memory_open(void)
{
    prctl(PR_SET_PTRACER, getppid()); /* under Yama, lets the launcher's other children in */
    FILE *file = open_owner(self.queue_pair, "we");
    fwrite(&(struct owner){getpid(), regions}, sizeof(struct owner), 1, file);
    fclose(file);
}

bool memory_move(bool write, const struct ibv_sge *local, uint32_t queue_pair, uint32_t key, uint64_t address)
{
    static struct owner owners[RANKS_MOST];
    struct owner *owner = &owners[queue_pair];
    if (!owner->process) {
        FILE *file = open_owner(queue_pair, "re");
        REQUIRE(fread(owner, sizeof *owner, 1, file) == 1, "the target has a queue pair");
        fclose(file);
    }
    struct region region = {0};
    process_vm_readv(owner->process, &(struct iovec){&region, sizeof region}, 1,
                     &(struct iovec){&owner->regions[key % REGIONS], sizeof region}, 1, 0);
    struct iovec here = {memory_of(local), local->length}, there = {pointer(address), local->length};
    return covers(&region, key, address, local->length) &&
           region.access & (write ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ) &&
           (write ? process_vm_writev : process_vm_readv)(owner->process, &here, 1, &there, 1, 0) ==
               local->length;
}
