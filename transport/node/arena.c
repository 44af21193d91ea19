/* Makes the node's anonymous file, passes its descriptor round, and manages its ranges. */
#include "transport/node/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/runtime.h"

enum { ALWAYS_FITS = 4 << 20, MOST_COMMITTED = 128 << 20 };

static const char door_key[] = "oriel.node";
static int arena = -1, door = -1;
/* The file's first page. */
static struct ledger {
    _Atomic uint64_t first_unused;
    _Atomic uint64_t promised; /* the bytes of all live ranges, with pages or without */
} * ledger;

union ancillary {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
};

static void require(bool succeeded, const char *what)
{
    if (!succeeded)
        runtime_fatal("cannot set up shared memory: %s: %s", what, strerror(errno));
}

size_t arena_whole_pages(size_t size)
{
    const size_t page = (size_t)getpagesize();
    return (size + page - 1) & ~(page - 1);
}

/* A socket, unlike /proc/PID/fd, also works where ranks may not inspect each other. */
void arena_announce(void)
{
    if (runtime_job.node_size == 1)
        return;
    door = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    require(door >= 0, "socket");
    const int on = 1;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    socklen_t length = sizeof name;
    require(setsockopt(door, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0, "SO_PASSCRED");
    /* With no name given, the kernel picks an unused abstract one. */
    require(bind(door, (struct sockaddr *)&name, sizeof name.sun_family) == 0, "bind");
    require(getsockname(door, (struct sockaddr *)&name, &length) == 0, "getsockname");
    runtime_publish(door_key, &name, length);
}

/* The message has one byte of data, since QEMU's user mode neither sends nor receives one without. */
static void send_arena(int peer)
{
    struct iovec data = {&(char){0}, 1};
    struct sockaddr_un name;
    union ancillary ancillary = {0};
    const struct msghdr message = {.msg_name = &name,
                                   .msg_namelen =
                                       (socklen_t)runtime_lookup(peer, door_key, &name, sizeof name),
                                   .msg_iov = &data,
                                   .msg_iovlen = 1,
                                   .msg_control = &ancillary,
                                   .msg_controllen = CMSG_SPACE(sizeof arena)};
    ancillary.aligned = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof arena), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(ancillary.bytes + CMSG_LEN(0), &arena, sizeof arena);
    require(TEMP_FAILURE_RETRY(sendmsg(door, &message, 0)) >= 0, "sendmsg");
}

/* Anyone on the host may write to the socket, so only a descriptor from our own user counts. */
static void receive_arena(void)
{
    while (arena < 0) {
        union ancillary ancillary;
        struct iovec data = {&(char){0}, 1};
        struct msghdr message = {
            .msg_iov = &data, .msg_iovlen = 1, .msg_control = &ancillary, .msg_controllen = sizeof ancillary};
        require(TEMP_FAILURE_RETRY(recvmsg(door, &message, MSG_CMSG_CLOEXEC)) >= 0, "recvmsg");
        struct ucred sender = {.uid = (uid_t)-1};
        for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
            if (part->cmsg_type == SCM_CREDENTIALS)
                memcpy(&sender, CMSG_DATA(part), sizeof sender);
            for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
                 at += sizeof(int)) {
                int descriptor;
                memcpy(&descriptor, CMSG_DATA(part) + at, sizeof descriptor);
                if (sender.uid == getuid() && arena < 0)
                    arena = descriptor;
                else
                    close(descriptor);
            }
        }
    }
}

void *arena_open(size_t common_size)
{
    const size_t header = arena_whole_pages(1), size = header + arena_whole_pages(common_size);
    if (runtime_job.node_rank == 0) {
        arena = memfd_create("oriel", MFD_CLOEXEC);
        require(arena >= 0, "memfd_create");
        require(ftruncate(arena, (off_t)size) == 0, "ftruncate");
    } else {
        receive_arena();
    }
    char *start = arena_map(0, size, 1);
    require(start != NULL, "mmap");
    ledger = (struct ledger *)start;
    if (runtime_job.node_rank == 0) {
        ledger->first_unused = ledger->promised = size;
        for (int i = 1; i < runtime_job.node_size; i++)
            send_arena(runtime_job.node_peers[i]);
    }
    if (door >= 0)
        close(door);
    return start + header;
}

/* Asking the kernel for more than this wakes the out-of-memory killer instead of failing. */
static size_t available_bytes(void)
{
    FILE *meminfo = fopen("/proc/meminfo", "re");
    if (!meminfo)
        return SIZE_MAX;
    size_t kib = 0;
    for (char line[128]; fgets(line, sizeof line, meminfo);)
        if (strstr(line, "MemAvailable:") || strstr(line, "SwapFree:"))
            kib += strtoull(strchr(line, ':') + 1, NULL, 10);
    (void)fclose(meminfo);
    return kib * 1024;
}

static bool allocate(uint64_t offset, size_t size)
{
    return TEMP_FAILURE_RETRY(fallocate(arena, 0, (off_t)offset, (off_t)size)) == 0;
}

/* A large range must fit beside all that the node's ranks were promised and have yet to touch. */
static bool fits(size_t size, uint64_t promised)
{
    struct stat file;
    if (size <= ALWAYS_FITS)
        return true;
    if (size <= MOST_COMMITTED || fstat(arena, &file) != 0)
        return size <= available_bytes();
    const uint64_t available = available_bytes(), touched = (uint64_t)file.st_blocks * S_BLKSIZE;
    return size <= available && (promised <= touched || promised - touched <= available - size);
}

bool arena_reserve(size_t size, uint64_t *offset)
{
    uint64_t promised = ledger->promised;
    do {
        if (!fits(size, promised))
            return false;
    } while (!atomic_compare_exchange_strong(&ledger->promised, &promised, promised + size));
    *offset = atomic_fetch_add(&ledger->first_unused, size);
    /* Unlike ftruncate, this never shrinks the file under another rank's later range. */
    if (allocate(*offset + size - 1, 1))
        return true;
    ledger->promised -= size;
    return false;
}

bool arena_commit(uint64_t offset, size_t size)
{
    return !size || allocate(offset, size < MOST_COMMITTED ? size : MOST_COMMITTED);
}

void arena_discard(uint64_t offset, size_t size)
{
    (void)fallocate(arena, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
    ledger->promised -= size;
}

void *arena_map(uint64_t offset, size_t size, size_t alignment)
{
    char *place = NULL;
    if (alignment > arena_whole_pages(1)) {
        char *room = mmap(NULL, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (room == MAP_FAILED)
            return NULL;
        const size_t before = -(uintptr_t)room & (alignment - 1);
        place = room + before;
        if (before)
            munmap(room, before);
        munmap(place + size, alignment - before);
    }
    void *base =
        mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | (place ? MAP_FIXED : 0), arena, (off_t)offset);
    return base == MAP_FAILED ? NULL : base;
}
