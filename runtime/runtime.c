/* This rank's place in the job, and how it warns and aborts. */
#include "runtime/runtime.h"

#include "runtime/connection.h"
#include "runtime/launcher.h"

#include <pmix.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { MESSAGE_MAX = 2048 };

struct runtime_job runtime_job;
struct runtime_connection runtime_connection;

static void print(const char *message)
{
    if (runtime_job.size)
        dprintf(STDERR_FILENO, "oriel: rank %d on %s: %s\n", runtime_job.rank, runtime_job.host, message);
    else
        dprintf(STDERR_FILENO, "oriel: %s\n", message);
}

struct runtime_tree runtime_tree(void)
{
    enum { RADIX = 8 };
    const long first = (long)runtime_job.rank * RADIX + 1, left = runtime_job.size - first;
    return (struct runtime_tree){.parent = (runtime_job.rank - 1) / RADIX,
                                 .first_child = left > 0 ? (int)first : 0,
                                 .children = left > RADIX ? RADIX
                                             : left > 0   ? (int)left
                                                          : 0};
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
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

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
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    print(message);
}
