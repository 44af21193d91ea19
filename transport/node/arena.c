/* Makes the node's anonymous file, passes its descriptor round, and manages its ranges. */
#include "transport/node/arena.h"

#include "transport/span.h"

enum { GAPS = 1000 };

static const char door_key[] = "oriel.node";
static int arena = -1, node_door = -1;
uint32_t arena_own;
THREAD_LOCAL const char *arena_refusal;

/* The start of the file. Its mutex guards it, for all the node's ranks. */
static struct ledger {
    pthread_mutex_t mutex;
    uint64_t promised; /* with pages or without */
    uint64_t file_size, first_unused;
    size_t gap_count;
    struct span gaps[GAPS]; /* ranges that were returned, of which no two touch */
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

/* A hole follows each range, where the search of arena_copy ends. */
static size_t with_hole(size_t size)
{
    return roundup(size, (size_t)getpagesize()) + (size_t)getpagesize();
}

static struct file **file_named(uint32_t name)
{
    struct file **link = &files;
    while (*link && (*link)->name != name)
        link = &(*link)->next;
    return link;
}

static int descriptor_of(uint32_t name)
{
    pthread_mutex_lock(&files_mutex);
    const struct file *file = *file_named(name);
    const int descriptor = file ? file->descriptor : -1;
    pthread_mutex_unlock(&files_mutex);
    return descriptor;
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

/* A lock ends with its process, and unlike a pid means the same in every namespace. */
bool arena_is_deserted(uint32_t name)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(descriptor_of(name), F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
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

/* The kernel would answer with SIGXFSZ. */
static bool may_grow_to(uint64_t size)
{
    arena_refusal =
        "the node's shared memory is one file, which would pass the limit on file size (ulimit -f)";
    return size <= runtime_limit(RLIMIT_FSIZE);
}

uint64_t arena_open(size_t common_size)
{
    const size_t header = with_hole(sizeof *ledger), size = header + with_hole(common_size);
    if (runtime_job.node_rank == 0) {
        arena = memfd_create("oriel", MFD_CLOEXEC);
        require(arena >= 0, "memfd_create");
        if (!may_grow_to(size))
            runtime_fatal("cannot set up %zu KiB for messages: %s", size >> 10, arena_refusal);
        require(ftruncate(arena, (off_t)size) == 0, "ftruncate");
    } else {
        arena = arena_receive(node_door);
    }
    arena_own = arena_adopt(arena);
    (void)fcntl(arena, F_SETLK, &(struct flock){.l_type = F_RDLCK}); /* for arena_is_deserted */
    ledger = mmap(NULL, header, PROT_READ | PROT_WRITE, MAP_SHARED, arena, 0);
    require(ledger != MAP_FAILED, "mmap");
    if (runtime_job.node_rank == 0) {
        pthread_mutexattr_t shared;
        pthread_mutexattr_init(&shared);
        pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
        pthread_mutex_init(&ledger->mutex, &shared);
        ledger->promised = ledger->file_size = ledger->first_unused = size;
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

/* A page that is touched between the two looks counts twice, and none is missed. The margin is for page
 * tables, and for the program to go on after a refusal. */
bool arena_promise(size_t size, size_t *share)
{
    struct stat file = {0};
    pthread_mutex_lock(&ledger->mutex);
    fstat(arena, &file);
    const uint64_t touched = (uint64_t)file.st_blocks * S_BLKSIZE, promised = ledger->promised + size;
    const uint64_t needed = promised - MIN(touched, ledger->promised) + promised / 128 + HEAP_MEMORY_MARGIN;
    const uint64_t available = runtime_memory_available(&arena_refusal);
    if (needed <= available)
        ledger->promised = promised;
    pthread_mutex_unlock(&ledger->mutex);
    const uint64_t left = MIN(available - needed, runtime_limit(RLIMIT_FSIZE));
    *share = MIN(left / (unsigned)runtime_job.node_size, runtime_limit(RLIMIT_AS));
    return needed <= available;
}

void arena_renounce(size_t size)
{
    pthread_mutex_lock(&ledger->mutex);
    ledger->promised -= size;
    pthread_mutex_unlock(&ledger->mutex);
}

uint64_t arena_reserve(size_t size)
{
    size = with_hole(size);
    pthread_mutex_lock(&ledger->mutex);
    struct span *best = NULL;
    for (struct span *gap = ledger->gaps; gap < ledger->gaps + ledger->gap_count; gap++)
        if (gap->size >= size && (!best || gap->size < best->size))
            best = gap;
    uint64_t offset = best ? best->start : ledger->first_unused;
    const uint64_t end = offset + size;
    if (best) {
        *best = best->size > size ? (struct span){end, best->size - size} : ledger->gaps[--ledger->gap_count];
    } else if (end <= ledger->file_size || (may_grow_to(end) && ftruncate(arena, (off_t)end) == 0)) {
        ledger->first_unused = end;
        ledger->file_size = MAX(ledger->file_size, end);
    } else {
        offset = 0;
    }
    pthread_mutex_unlock(&ledger->mutex);
    return offset;
}

/* A gap that the table has no room for is lost, which costs offsets and no memory. */
void arena_return(uint64_t offset, size_t size)
{
    struct span range = {offset, with_hole(size)};
    arena_discard(offset, size);
    pthread_mutex_lock(&ledger->mutex);
    for (size_t i = ledger->gap_count; i-- > 0;) {
        const struct span gap = ledger->gaps[i];
        if (gap.start + gap.size == range.start || range.start + range.size == gap.start) {
            range = (struct span){MIN(gap.start, range.start), gap.size + range.size};
            ledger->gaps[i] = ledger->gaps[--ledger->gap_count];
        }
    }
    if (range.start + range.size == ledger->first_unused)
        ledger->first_unused = range.start;
    else if (ledger->gap_count < GAPS)
        ledger->gaps[ledger->gap_count++] = range;
    pthread_mutex_unlock(&ledger->mutex);
}

void arena_discard(uint64_t offset, size_t size)
{
    (void)fallocate(arena, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

void arena_copy(uint64_t offset, size_t size, char *destination, const char *source)
{
    const off_t start = (off_t)offset, end = start + (off_t)size;
    for (off_t from, to = start; to < end && (from = lseek(arena, to, SEEK_DATA)) >= 0 && from < end;) {
        to = lseek(arena, from, SEEK_HOLE);
        const size_t at = (size_t)(from - start), length = (size_t)(MIN(to, end) - from);
        source ? memcpy(destination + at, source + at, length) : memset(destination + at, 0, length);
    }
}

bool arena_map(uint32_t name, uint64_t offset, size_t size, void *address)
{
    return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor_of(name),
                (off_t)offset) != MAP_FAILED;
}
