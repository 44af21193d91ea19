/* This rank's place in the job, and how it warns and aborts. */
#include "runtime/runtime.h"

#include "runtime/connection.h"
#include "runtime/counters.h"
#include "runtime/launcher.h"

#include <link.h>
#include <pmix.h>

enum { MESSAGE_MAX = 2048 };

struct runtime_job runtime_job;
struct runtime_connection runtime_connection;
struct counters counters;

static void print(const char *message)
{
    if (runtime_job.size)
        dprintf(STDERR_FILENO, "oriel: rank %d on %s: %s\n", runtime_job.rank, runtime_job.host, message);
    else
        dprintf(STDERR_FILENO, "oriel: %s\n", message);
}

struct runtime_tree runtime_tree(int rank, int size)
{
    const long first = MIN((long)rank * TREE_RADIX + 1, size);
    return (struct runtime_tree){(rank - 1) / TREE_RADIX, (int)first, (int)MIN(size - first, TREE_RADIX)};
}

uint64_t runtime_random(void)
{
    uint64_t value;
    if (getentropy(&value, sizeof value) != 0)
        runtime_fatal("getentropy failed: %s", strerror(errno));
    return value;
}

uint64_t runtime_hash(const char *format, ...)
{
    char text[MESSAGE_MAX];
    FORMAT_INTO(text, format);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = text; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t runtime_machine_id(void)
{
    char boot[64];
    struct stat network = {0};
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    const ssize_t size = read(file, boot, sizeof boot);
    close(file);
    stat("/proc/self/ns/net", &network);
    return runtime_hash("%s %.*s %ju", runtime_job.host, size > 0 ? (int)size : 0, boot,
                        (uintmax_t)network.st_ino);
}

static int add_thread_locals(struct dl_phdr_info *object, size_t size UNUSED, void *sum)
{
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)sum += object->dlpi_phdr[i].p_memsz;
    return 0;
}

/* Returns the former size. */
static size_t set_default_stack(size_t size)
{
    pthread_attr_t attributes;
    size_t former = 0;
    pthread_getattr_default_np(&attributes);
    pthread_attr_getstacksize(&attributes, &former);
    pthread_attr_setstacksize(&attributes, size);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    return former;
}

/* PMIx starts its thread with the process's default size, and the program's thread-local data comes out of
 * it. */
struct runtime_thread_defaults runtime_begin_threads(void)
{
    size_t stack = LAUNCHER_THREAD_STACK;
    dl_iterate_phdr(add_thread_locals, &stack);
    struct runtime_thread_defaults before = {.stack = set_default_stack(stack)};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before.mask);
    return before;
}

void runtime_end_threads(const struct runtime_thread_defaults *before)
{
    pthread_sigmask(SIG_SETMASK, &before->mask, NULL);
    set_default_stack(before->stack);
}

void runtime_await_verdict(void)
{
    struct timespec left = {.tv_sec = 1};
    while (nanosleep(&left, &left))
        continue;
}

void runtime_abort(int status, const char *format, ...)
{
    char message[MESSAGE_MAX];
    FORMAT_INTO(message, format);

    if (!ftrylockfile(stdout)) { /* another thread may be blocked while it holds the stream */
        fflush(stdout);
        funlockfile(stdout);
    }
    status = launcher_exit_status(status);
    /* Our mpiexec prints the first cause that it hears of. Other launchers may drop the text. */
    bool ours = under_our_mpiexec();
    if (!ours)
        print(message);
    if (connected() && PMIx_Abort(status, message, NULL, 0) != PMIX_SUCCESS && ours)
        print(message);
    _exit(status);
}

void runtime_warn(const char *format, ...)
{
    char message[MESSAGE_MAX];
    FORMAT_INTO(message, format);
    print(message);
}
