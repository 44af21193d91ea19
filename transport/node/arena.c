/* Makes the node's anonymous file, passes its descriptor round, and manages its ranges. */
#include "transport/node/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/runtime.h"

enum { ALWAYS_FITS = 4 << 20, MOST_COMMITTED = 128 << 20 };

static const char door_key[] = "oriel.node";
static int arena = -1, node_door = -1;
uint32_t arena_own;
/* The file's first page. */
static struct ledger {
    _Atomic uint64_t first_unused;
    _Atomic uint64_t promised; /* the bytes of all live ranges, with pages or without */
} * ledger;

/* Ours and the adopted ones, each once for every adoption. */
static pthread_mutex_t files_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct file {
    uint32_t name;
    int descriptor;
    struct file *next;
} * files;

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

static struct file **file_named(uint32_t name)
{
    struct file **link = &files;
    while (*link && (*link)->name != name)
        link = &(*link)->next;
    return link;
}

/* Anonymous files lie in one file system, so the inode's number names one to the whole host. */
uint32_t arena_adopt(int descriptor)
{
    struct stat status;
    require(fstat(descriptor, &status) == 0, "fstat");
    struct file *file = runtime_alloc(1, sizeof *file);
    pthread_mutex_lock(&files_mutex);
    *file = (struct file){(uint32_t)status.st_ino, descriptor, files};
    files = file;
    pthread_mutex_unlock(&files_mutex);
    return (uint32_t)status.st_ino;
}

void arena_release(uint32_t name)
{
    pthread_mutex_lock(&files_mutex);
    struct file **link = file_named(name), *file = *link;
    *link = file->next;
    pthread_mutex_unlock(&files_mutex);
    close(file->descriptor);
    free(file);
}

/* A socket, unlike /proc/PID/fd, also works where ranks may not inspect each other. */
int arena_open_door(struct arena_address *address)
{
    const int door = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), on = 1;
    require(door >= 0, "socket");
    *address = (struct arena_address){sizeof address->name, {.sun_family = AF_UNIX}};
    require(setsockopt(door, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0, "SO_PASSCRED");
    /* With no name given, the kernel picks an unused abstract one. */
    require(bind(door, (struct sockaddr *)&address->name, sizeof address->name.sun_family) == 0, "bind");
    require(getsockname(door, (struct sockaddr *)&address->name, &address->length) == 0, "getsockname");
    return door;
}

/* The message has one byte of data, since QEMU's user mode neither sends nor receives one without. */
bool arena_send(int door, struct arena_address to)
{
    struct iovec data = {&(char){0}, 1};
    union ancillary ancillary = {0};
    const struct msghdr message = {.msg_name = &to.name,
                                   .msg_namelen = to.length,
                                   .msg_iov = &data,
                                   .msg_iovlen = 1,
                                   .msg_control = &ancillary,
                                   .msg_controllen = CMSG_SPACE(sizeof arena)};
    ancillary.aligned = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof arena), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(ancillary.bytes + CMSG_LEN(0), &arena, sizeof arena);
    return TEMP_FAILURE_RETRY(sendmsg(door, &message, 0)) >= 0;
}

/* Anyone on the host may write to the socket, so only a descriptor from our own user counts. */
int arena_receive(int door)
{
    int received = -1;
    while (received < 0) {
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
                if (sender.uid == getuid() && received < 0)
                    received = descriptor;
                else
                    close(descriptor);
            }
        }
    }
    return received;
}

void arena_announce(void)
{
    struct arena_address address;
    if (runtime_job.node_size == 1)
        return;
    node_door = arena_open_door(&address);
    runtime_publish(door_key, &address, sizeof address);
}

uint64_t arena_open(size_t common_size)
{
    const size_t header = arena_whole_pages(1), size = header + arena_whole_pages(common_size);
    if (runtime_job.node_rank == 0) {
        arena = memfd_create("oriel", MFD_CLOEXEC);
        require(arena >= 0, "memfd_create");
        require(ftruncate(arena, (off_t)size) == 0, "ftruncate");
    } else {
        arena = arena_receive(node_door);
    }
    arena_own = arena_adopt(arena);
    ledger = arena_map(arena_own, 0, header, 1);
    require(ledger != NULL, "mmap");
    if (runtime_job.node_rank == 0) {
        ledger->first_unused = ledger->promised = size;
        for (int i = 1; i < runtime_job.node_size; i++) {
            struct arena_address address;
            runtime_lookup(runtime_job.node_peers[i], door_key, &address, sizeof address);
            require(arena_send(node_door, address), "sendmsg");
        }
    }
    if (node_door >= 0)
        close(node_door);
    return header;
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

void *arena_map(uint32_t name, uint64_t offset, size_t size, size_t alignment)
{
    pthread_mutex_lock(&files_mutex);
    const struct file *file = *file_named(name);
    const int descriptor = file ? file->descriptor : -1;
    pthread_mutex_unlock(&files_mutex);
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
    void *base = mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | (place ? MAP_FIXED : 0), descriptor,
                      (off_t)offset);
    return base == MAP_FAILED ? NULL : base;
}
