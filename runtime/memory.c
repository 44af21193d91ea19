/* How much memory the process may take, and allocation that ends the job instead of failing. */
#include "runtime/runtime.h"

#define UNLIMITED (UINT64_C(1) << 62)
enum { TEXT_BYTES = PATH_MAX + NAME_MAX };

/* The files of a memory control group, in versions 1 and 2. The first limits memory and swap together. */
static const struct cgroup_files {
    const char *root, *memory[2], *swap[2], *reclaimable[4];
} v1 = {"/sys/fs/cgroup/memory",
        {"memory.limit_in_bytes", "memory.usage_in_bytes"},
        {"memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"},
        {"total_active_file ", "total_inactive_file "}},
  v2 = {"/sys/fs/cgroup",
        {"memory.max", "memory.current"},
        {"memory.swap.max", "memory.swap.current"},
        {"active_file ", "inactive_file ", "slab_reclaimable "}};

struct room {
    uint64_t memory, swap, both;
};

/* Empty if there is no such file. Stdio would take locks, and under --shared-heap this runs inside malloc. */
static char *read_text(const char *directory, const char *name, char text[static TEXT_BYTES])
{
    snprintf(text, TEXT_BYTES, "%s/%s", directory, name);
    const int file = open(text, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, TEXT_BYTES - 1);
    if (file >= 0)
        close(file);
    text[MAX(length, 0)] = '\0';
    return text;
}

/* Adds up the numbers that follow those keys, each at the start of a line. */
static uint64_t sum_of(const char *directory, const char *name, const char *const *keys, uint64_t fallback)
{
    char text[TEXT_BYTES], *rest = read_text(directory, name, text), *end;
    uint64_t sum = 0;
    bool found = false;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        for (const char *const *key = keys; *key; key++) {
            const size_t length = strlen(*key);
            if (strncmp(line, *key, length) == 0) {
                sum += strtoull(line + length, &end, 10);
                found |= end > line + length;
            }
        }
    }
    return found ? sum : fallback;
}

/* The files are a limit and its usage. */
static uint64_t left_in(const char *group, const char *const *files, const char *const *reclaimable)
{
    static const char *const alone[] = {"", NULL};
    const uint64_t limit = sum_of(group, files[0], alone, UNLIMITED);
    if (limit >= UNLIMITED)
        return UNLIMITED;
    const uint64_t usage = sum_of(group, files[1], alone, 0);
    const uint64_t room = limit + (reclaimable ? sum_of(group, "memory.stat", reclaimable, 0) : 0);
    return room - MIN(usage, room);
}

/* Any group above ours may have the limit: Slurm sets it on the job and the step. */
static void narrow(struct room *room, const struct cgroup_files *files, const char *path)
{
    char group[PATH_MAX];
    snprintf(group, sizeof group, "%s%s/", files->root, strcmp(path, "/") ? path : "");
    for (char *end; (end = strrchr(group + strlen(files->root), '/'));) {
        *end = '\0';
        const uint64_t memory = left_in(group, files->memory, files->reclaimable);
        uint64_t *with_swap = files == &v1 ? &room->both : &room->swap;
        const uint64_t swap =
            room->swap ? left_in(group, files->swap, files == &v1 ? files->reclaimable : NULL) : UNLIMITED;
        room->memory = MIN(room->memory, memory);
        *with_swap = MIN(*with_swap, swap);
    }
}

uint64_t runtime_memory_available(const char **limit)
{
    struct room room = {sum_of("/proc", "meminfo", (const char *[]){"MemAvailable:", NULL}, UNLIMITED >> 10)
                            << 10,
                        sum_of("/proc", "meminfo", (const char *[]){"SwapFree:", NULL}, 0) << 10, UNLIMITED};
    const uint64_t of_host = room.memory + room.swap;
    char text[TEXT_BYTES], *rest = read_text("/proc/self", "cgroup", text);
    for (char *path; (path = strsep(&rest, "\n"));) {
        const char *number = strsep(&path, ":"), *controllers = strsep(&path, ":");
        if (path && (strcmp(number, "0") == 0 || strstr(controllers, "memory")))
            narrow(&room, *controllers ? &v1 : &v2, path);
    }
    const uint64_t available = MIN(room.memory + room.swap, room.both);
    *limit = available < of_host ? "the memory limit of the job's control group leaves too little"
                                 : "the host has too little memory free";
    return available;
}

uint64_t runtime_limit(unsigned resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static void *checked(void *memory, size_t count, size_t size)
{
    if (!memory)
        runtime_fatal("out of memory: cannot allocate %zu items of %zu bytes", count, size);
    return memory;
}

void *runtime_alloc(size_t count, size_t size)
{
    return checked(count && size ? calloc(count, size) : calloc(1, 1), count, size);
}

void *runtime_realloc(void *memory, size_t count, size_t size)
{
    return checked(count && size ? reallocarray(memory, count, size) : realloc(memory, 1), count, size);
}
