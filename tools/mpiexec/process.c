/* Children, signals and the event loop, for mpiexec and its daemons alike. */
#include "tools/mpiexec/process.h"

#include "tools/mpiexec/support.h"

#include <dirent.h>
#include <errno.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t handled, inherited_mask;
static int signal_descriptor;
static void (*signal_handler)(int signal);

static void *do_nothing(void *unused)
{
    return unused;
}

/* PMIx starts two threads, and does not notice if its listener cannot. The C library keeps their stacks for
 * it. */
bool process_allow_threads(void)
{
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_setstacksize(&defaults, LAUNCHER_THREAD_STACK);
    pthread_setattr_default_np(&defaults);
    pthread_t threads[2];
    size_t count = 0;
    while (count < LENGTH(threads) && !pthread_create(&threads[count], NULL, do_nothing, NULL))
        count++;
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return count == LENGTH(threads);
}

/* With fewer, libevent and PMIx fail in words that point elsewhere. */
static void require_descriptors(void)
{
    enum { FEWEST = 20 };
    process_allow_descriptors(0);
    const long limit = sysconf(_SC_OPEN_MAX);
    int unused = 0;
    for (int fd = 0; fd < limit && unused < FEWEST; fd++)
        unused += fcntl(fd, F_GETFD) < 0;
    if (unused < FEWEST)
        die(EXIT_FAILURE, "too many open files: only %d of %ld descriptors are free; raise 'ulimit -n'",
            unused, limit);
}

void process_prepare(void)
{
    /* A pipe of ours must never take the place of a standard descriptor that the caller closed. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    require_descriptors();

    static const int signals[] = {SIGCHLD, SIGINT,  SIGTERM, SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGPIPE, SIGTSTP};
    sigemptyset(&handled);
    for (size_t i = 0; i < LENGTH(signals); i++)
        sigaddset(&handled, signals[i]);
    struct sigaction hangup;
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&handled, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &handled, &inherited_mask);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void process_allow_descriptors(int count)
{
    struct rlimit limit;
    rlim_t wanted = (rlim_t)count + 256;
    if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < wanted) {
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void process_take_signals(void)
{
    struct signalfd_siginfo info;
    while (read(signal_descriptor, &info, sizeof info) == sizeof info)
        signal_handler((int)info.ssi_signo);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    process_take_signals();
}

struct event_base *process_loop(void (*handler)(int signal), bool regular_files)
{
    evthread_use_pthreads();
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_PRECISE_TIMER);
    event_config_require_features(config, regular_files ? EV_FEATURE_FDS : 0);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    signal_handler = handler;
    signal_descriptor = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    if (!base || signal_descriptor < 0)
        die(EXIT_FAILURE, "cannot make an event loop: %s", strerror(errno));
    event_add(event_new(base, signal_descriptor, EV_READ | EV_PERSIST, on_signal, NULL), NULL);
    return base;
}

void process_after(struct event_base *base, int milliseconds, event_callback_fn callback, void *context)
{
    struct timeval delay = {.tv_sec = milliseconds / 1000, .tv_usec = milliseconds % 1000 * 1000L};
    delay.tv_usec += !milliseconds; /* with no delay at all it would run ahead of every descriptor */
    event_base_once(base, -1, EV_TIMEOUT, callback, context, &delay);
}

/* Runs between fork and exec in a copy of a threaded process, so it makes only system calls. */
static void become(const struct child *child, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        return;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(child->descriptors[fd], fd) < 0)
            return;
    if (child->processors)
        sched_setaffinity(0, sizeof *child->processors, child->processors->mask);
    if (child->shielded) {
        signal(SIGINT, SIG_IGN);
        signal(SIGQUIT, SIG_IGN);
        signal(SIGTSTP, SIG_IGN);
    }
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    execvpe(child->path, child->arguments, child->environment);
}

pid_t process_start(const struct child *child)
{
    int report[2]; /* exec closes it; a failure writes errno to it first */
    if (pipe2(report, O_CLOEXEC))
        return -1;
    pid_t parent = getpid(), pid = fork();
    if (!pid) {
        become(child, parent);
        _exit(write(report[1], &errno, sizeof errno) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
    }
    int error = errno;
    close(report[1]);
    if (pid > 0 && read(report[0], &error, sizeof error) > 0) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(report[0]);
    errno = error;
    return pid;
}

/* A child's id cannot be reused until we reap it, so this has no race. */
int process_signal_children(int signal)
{
    int count = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        long pid = text_number(entry->d_name, INT_MAX);
        siginfo_t info;
        if (pid > 0 && !waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT))
            count += !kill((pid_t)pid, signal);
    }
    if (processes)
        closedir(processes);
    return count;
}

void process_sweep(void)
{
    /* Each generation becomes ours as its parents die. */
    for (int count; waitpid(-1, NULL, WNOHANG) >= 0 && (count = process_signal_children(SIGKILL));)
        while (count--)
            wait(NULL);
}

char *process_describe(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return text_format("was killed by signal %d (%s)", WTERMSIG(wait_status),
                           strsignal(WTERMSIG(wait_status)));
    return text_format("exited with status %d", WEXITSTATUS(wait_status));
}
