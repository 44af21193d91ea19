/* Reads /proc, and stacks through source.h. */
#include "tools/mpiexec/inspect.h"

#include "runtime/launcher.h"
#include "tools/mpiexec/source.h"
#include "tools/mpiexec/support.h"

#include <dirent.h>
#include <limits.h>
#include <linux/futex.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FRAMES = 128, SAMPLES = 8, SAMPLE_GAP_US = 300 };

static const char library[] = "libmpi_abi.so", binding[] = "libmpifort_abi.so";

/* Never NULL. */
static char *read_proc(long pid, long thread, const char *name)
{
    char *path = text_format("/proc/%ld/task/%ld/%s", pid, thread, name), *text = NULL;
    FILE *file = fopen(path, "re");
    size_t room = 0;
    const bool read = file && getdelim(&text, &room, 0, file) > 0;
    if (file)
        fclose(file);
    free(path);
    if (read)
        return text;
    free(text);
    return allocate(1, 1);
}

static unsigned long long status_number(const char *status, const char *name)
{
    const char *line = strstr(status, name);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

static bool is_private(long pid, long thread, unsigned long long address)
{
    char *maps = read_proc(pid, thread, "maps");
    bool found = false;
    for (char *rest = maps, *line; !found && (line = strsep(&rest, "\n")) && *line;) {
        const unsigned long long start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
        found = start <= address && address < end && line[4] == 'p';
    }
    free(maps);
    return found;
}

/* Only another thread of its process can wake one that waits on a private futex with no time limit. That is
 * how pthread_join, mutexes, conditions and OpenMP's idle threads wait. */
static bool is_parked(long pid, long thread)
{
    char *call = read_proc(pid, thread, "syscall"), *rest = call;
    unsigned long long words[5];
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = strtoull(rest, &rest, 0);
    free(call);
    const int command = (int)words[2] & FUTEX_CMD_MASK;
    return words[0] == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && !words[4] &&
           is_private(pid, thread, words[1]);
}

/* Lists the threads that are not the library's helpers, each with a number that changes if it has run, or 0
 * if it is not parked. PMIx's thread is among them. */
static void add_threads(struct evbuffer *question, long pid)
{
    char *path = text_format("/proc/%ld/task", pid);
    DIR *tasks = opendir(path);
    free(path);
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        const long thread = text_number(entry->d_name, INT_MAX);
        if (thread <= 0)
            continue;
        char *status = read_proc(pid, thread, "status");
        if (!text_starts(status, "Name:\toriel-helper\n") && !strstr(status, "\nState:\tZ"))
            evbuffer_add_printf(
                question, "sibling %ld %llu%c", thread,
                is_parked(pid, thread) ? status_number(status, "\nvoluntary_ctxt_switches:") : 0, 0);
        free(status);
    }
    if (tasks)
        closedir(tasks);
}

struct call_site {
    uint64_t pid, address;
    char *where;
};

static int compare_sites(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct call_site, where));
}

static const char *where_is(long pid, uint64_t address)
{
    static void *known;
    const struct call_site key = {(uint64_t)pid, address, NULL};
    struct call_site **found = tfind(&key, &known, compare_sites);
    if (!found) {
        struct source *source = source_open((pid_t)pid);
        found = checked(tsearch(memcpy(allocate(1, sizeof key), &key, sizeof key), &known, compare_sites));
        (*found)->where = source_where(source_find(source, address - 1));
        source_close(source);
    }
    return (*found)->where;
}

void inspect_facts(struct evbuffer *question)
{
    static const char mark[] = "\0thread ";
    const size_t size = evbuffer_get_length(question);
    const char *data = (char *)evbuffer_pullup(question, -1);
    if (!size || *data != *LAUNCHER_FACTS || data[size - 1])
        return;
    char *rest = text_starts(data + 1, mark + 1) ? (char *)data : memmem(data, size, mark, sizeof mark - 1);
    if (!rest)
        return;
    const long pid = strtol(rest + sizeof mark - 1, &rest, 10), threaded = strtol(rest, &rest, 10);
    const uint64_t caller = strtoull(rest, NULL, 10);
    if (!caller)
        return;
    evbuffer_add_printf(question, "at %s%c", where_is(pid, caller), 0);
    if (threaded)
        add_threads(question, pid);
}

/* A script may stand between us and the MPI program. */
static pid_t find_mpi_process(pid_t pid)
{
    char *maps = read_proc(pid, pid, "maps"), *children = read_proc(pid, pid, "children"), *rest = children;
    pid_t found = strstr(maps, library) ? pid : 0;
    for (long child; !found && (child = strtol(rest, &rest, 10));)
        found = find_mpi_process((pid_t)child);
    free(maps);
    free(children);
    return found;
}

/* The program's frame is the caller of the outermost in MPI, or else the innermost that has a line. */
static char *describe_stack(struct source *source, const uint64_t *frames, int count, bool *in_mpi)
{
    int own = -1;
    const char *call = NULL;
    for (int i = 0; i < count; i++) {
        const struct place place = source_find(source, frames[i]);
        const bool ours = text_starts(place.object, library);
        const char *name = ours && place.function ? strstr(place.function, "MPI_") : NULL;
        call = name ? name : call;
        *in_mpi |= ours;
        if (ours || text_starts(place.object, binding))
            own = i + 1;
        else if (own < 0 && (place.file || (place.function && !strcmp(place.function, "main"))))
            own = i;
    }
    const struct place place = source_find(source, frames[own < 0 || own == count ? 0 : own]);
    char *where = source_where(place);
    char *text = *in_mpi
                     ? text_format("in %s at %s", call ? call : "MPI", where)
                     : text_format("outside MPI, in %s at %s", place.function ? place.function : "?", where);
    free(where);
    return text;
}

/* A rank that polls is in and out of MPI, and the call says more. */
char *inspect_stack(pid_t pid)
{
    pid = pid ? find_mpi_process(pid) : 0;
    struct source *source = pid ? source_open(pid) : NULL;
    char *text = allocate(1, 1);
    bool in_mpi = false;
    for (int i = 0, count; source && i < SAMPLES && !in_mpi; i++, usleep(SAMPLE_GAP_US)) {
        uint64_t frames[FRAMES];
        if (!(count = source_unwind(source, pid, frames, FRAMES)))
            break;
        free(text);
        text = describe_stack(source, frames, count, &in_mpi);
    }
    source_close(source);
    return text;
}
