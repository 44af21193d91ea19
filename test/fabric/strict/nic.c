/* Under STRICT_NIC=1 the origin plays its target's adapter, by cross-memory attach. So reads, writes and
 * atomics need nothing of the target's processor, and know nothing of its locks. An atomic is a load and then
 * a store: it excludes other atomics, and loses whatever a processor does to the element in between. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "strict.h"

enum { PEERS_MOST = 256 };

/* In memory that all ranks map. An entry is free while its access is 0. */
struct nic {
    pthread_mutex_t atomic_unit;
    pid_t process;
    struct entry {
        _Atomic uint64_t access, key;
        uintptr_t base;
        size_t size;
    } entries[REGIONS_MOST];
};

static struct nic *own, *peers[PEERS_MOST];
static int own_file = -1;

static struct nic *map(int file)
{
    struct nic *nic = mmap(NULL, sizeof *nic, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(nic != MAP_FAILED, "under STRICT_NIC all ranks are on one machine");
    return nic;
}

int nic_open(void)
{
    if (own || !plays_nic)
        return own_file;
    own_file = memfd_create("strict", MFD_CLOEXEC);
    REQUIRE(ftruncate(own_file, sizeof *own) == 0, "there is memory for the adapter");
    own = map(own_file);
    own->process = getpid();
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&own->atomic_unit, &shared);
    (void)prctl(PR_SET_PTRACER, getppid()); /* for Yama: the launcher's children are the job's ranks */
    return own_file;
}

void nic_meet(fi_addr_t peer, pid_t process, int file)
{
    REQUIRE(peer < PEERS_MOST, "under STRICT_NIC a job is small");
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process, file);
    const int opened = open(path, O_RDWR | O_CLOEXEC);
    peers[peer] = map(opened);
    close(opened);
}

void nic_expose(const struct region *region)
{
    struct entry *entry = own->entries;
    while (entry->access)
        entry++;
    entry->key = region->mr.key;
    entry->base = (uintptr_t)region->base;
    entry->size = region->size;
    entry->access = region->access; /* last, so that whoever sees it sees the rest */
}

static struct entry *entry_of(struct nic *nic, uint64_t key)
{
    for (struct entry *entry = nic->entries; entry < nic->entries + REGIONS_MOST; entry++)
        if (entry->access && entry->key == key)
            return entry;
    violation("a key names a region that is open");
}

void nic_withdraw(const struct region *region)
{
    entry_of(own, region->mr.key)->access = 0;
}

static void copy(const struct operation *it, void *local, uint64_t access)
{
    struct nic *nic = peers[it->peer];
    const struct entry *entry = entry_of(nic, it->key);
    const size_t offset = it->address - (rules->mr_mode & FI_MR_VIRT_ADDR ? entry->base : 0);
    REQUIRE(offset <= entry->size && it->size <= entry->size - offset, "a remote buffer lies in its region");
    REQUIRE(entry->access & access, "a remote region allows the access");
    const struct iovec here = {local, it->size}, there = {(void *)(entry->base + offset), it->size};
    const ssize_t moved = (access == FI_REMOTE_READ ? process_vm_readv : process_vm_writev)(
        nic->process, &here, 1, &there, 1, 0);
    REQUIRE(moved == (ssize_t)it->size, "a region stays mapped, and the kernel allows cross-memory attach");
}

union element {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float single;
    double twice;
};

static uint64_t integer_of(union element element, size_t size)
{
    return size == 1 ? element.u8 : size == 2 ? element.u16 : size == 4 ? element.u32 : element.u64;
}

static union element element_of(uint64_t integer, size_t size)
{
    return size == 1   ? (union element){.u8 = (uint8_t)integer}
           : size == 2 ? (union element){.u16 = (uint16_t)integer}
           : size == 4 ? (union element){.u32 = (uint32_t)integer}
                       : (union element){.u64 = integer};
}

/* With its sign bit flipped, a signed integer compares as an unsigned one. */
static uint64_t integer_result(const struct operation *it, uint64_t old, uint64_t operand, uint64_t compare)
{
    const uint64_t sign = (uint64_t)(it->type % 2 == FI_INT8 % 2) << (8 * it->size - 1);
    const bool less = (operand ^ sign) < (old ^ sign);
    const uint64_t results[] = {[FI_MIN] = less ? operand : old, [FI_MAX] = less ? old : operand,
                                [FI_SUM] = old + operand,        [FI_LOR] = old || operand,
                                [FI_LAND] = old && operand,      [FI_LXOR] = !old != !operand,
                                [FI_BOR] = old | operand,        [FI_BAND] = old & operand,
                                [FI_BXOR] = old ^ operand,       [FI_ATOMIC_READ] = old,
                                [FI_ATOMIC_WRITE] = operand,     [FI_CSWAP] = old == compare ? operand : old};
    return results[it->op];
}

/* cxi reads by adding zero, and writes only what is unequal. Both mistake -0.0. */
static double real_result(const struct operation *it, double old, double operand, double compare)
{
    const double results[] = {[FI_MIN] = operand < old ? operand : old,
                              [FI_MAX] = operand > old ? operand : old,
                              [FI_SUM] = old + operand,
                              [FI_ATOMIC_READ] = old + 0.0,
                              [FI_ATOMIC_WRITE] = old != operand ? operand : old,
                              [FI_CSWAP] = old == compare ? operand : old};
    return results[it->op];
}

static union element result_of(const struct operation *it, union element old)
{
    union element operand = {.u64 = 0}, compare = operand, result = operand;
    if (it->op != FI_ATOMIC_READ)
        memcpy(&operand, it->local, it->size);
    if (it->compare)
        memcpy(&compare, it->compare, it->size);
    if (it->type == FI_FLOAT)
        result.single = (float)real_result(it, old.single, operand.single, compare.single);
    else if (it->type == FI_DOUBLE)
        result.twice = real_result(it, old.twice, operand.twice, compare.twice);
    else
        result = element_of(integer_result(it, integer_of(old, it->size), integer_of(operand, it->size),
                                           integer_of(compare, it->size)),
                            it->size);
    return result;
}

void nic_apply(const struct operation *it)
{
    if (it->kind == READ || it->kind == WRITE) {
        copy(it, it->local, it->kind == READ ? FI_REMOTE_READ : FI_REMOTE_WRITE);
        return;
    }
    union element old = {.u64 = 0};
    pthread_mutex_lock(&peers[it->peer]->atomic_unit);
    copy(it, &old, FI_REMOTE_READ);
    union element new = result_of(it, old);
    if (draw(32) == 0) /* so that a processor gets in between, also where ranks share one */
        sched_yield();
    if (memcmp(&new, &old, it->size) != 0)
        copy(it, &new, FI_REMOTE_WRITE);
    pthread_mutex_unlock(&peers[it->peer]->atomic_unit);
    if (it->result)
        memcpy(it->result, &old, it->size);
}
