/* A backtrace for a rank that crashes. The process is in no state to read debug information, so a program
 * beside the library turns the addresses into lines. */
#include <dlfcn.h>
#include <execinfo.h>
#include <spawn.h>
#include <sys/wait.h>

#include "runtime/connection.h"
#include "runtime/runtime.h"

enum { FRAMES = 64, OWN_FRAMES = 2, QUIT_DELAY_S = 4 };

static char printer[PATH_MAX];

/* QUIT from outside has most often reached mpiexec too, which first asks where each rank is. */
static void on_signal(int number, siginfo_t *info, void *context UNUSED)
{
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    timer_t timer;
    if (number == SIGQUIT && info->si_code != SI_TIMER && info->si_pid != getpid() && under_our_mpiexec() &&
        !timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGQUIT}, &timer) &&
        !timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = QUIT_DELAY_S}, NULL))
        return;
    while (atomic_flag_test_and_set(&taken)) /* another thread is about to end the process */
        pause();
    static void *frames[FRAMES];
    static char list[sizeof " 0x0123456789abcdef" * FRAMES];
    int used = sprintf(list, "%d %d", runtime_job.rank, number);
    for (int i = OWN_FRAMES, count = backtrace(frames, FRAMES); i < count; i++)
        used += sprintf(list + used, " %p", frames[i]);
    pid_t child;
    if (!posix_spawn(&child, printer, NULL, NULL, (char *[]){printer, list, NULL}, environ))
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    (void)signal(number, SIG_DFL);
    (void)raise(number); /* it is blocked until we return, so a core shows the fault itself */
}

void runtime_catch_crashes(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGQUIT};
    static char room[1 << 16]; /* for when the stack has overflowed */
    Dl_info library;
    stack_t stack;
    if (*printer || !dladdr(printer, &library) || !strrchr(library.dli_fname, '/'))
        return;
    (void)snprintf(printer, sizeof printer, "%.*s/oriel/backtrace",
                   (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname);
    /* The unwinder stays loaded. Under valgrind libc would close it at exit, and libfabric's libraries too.
     */
    (void)dlopen("libgcc_s.so.1", RTLD_NOW);
    backtrace(&(void *){0}, 1); /* its first call allocates */
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    const struct sigaction ours = {.sa_sigaction = on_signal,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    struct sigaction former;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!sigaction(numbers[i], NULL, &former) && former.sa_handler == SIG_DFL)
            sigaction(numbers[i], &ours, NULL);
}
