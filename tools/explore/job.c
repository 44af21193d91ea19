#include "tools/explore/job.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "tools/explore/options.h"

volatile sig_atomic_t job_interruption;
static volatile sig_atomic_t overdue;
static volatile pid_t mpiexec; /* 0 once it has ended */
static int wait_status, outputs[2];
static bool is_timed;

static void on_signal(int number)
{
    if (number == SIGALRM)
        overdue = true;
    else
        job_interruption = number;
    if (mpiexec)
        kill(mpiexec, SIGTERM);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGALRM};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
}

void job_start(long seed, bool timed)
{
    char weak[40], timeout[40];
    (void)sprintf(weak, "--weak=%ld", seed);
    (void)sprintf(timeout, "--timeout=%ld", options.timeout);
    char **line = (char **)runtime_alloc((size_t)options.words + 5, sizeof *line), **next = line;
    *next++ = (char *)options.mpiexec;
    *next++ = weak;
    *next++ = "--tag-output";
    if ((is_timed = timed))
        *next++ = timeout;
    memcpy((void *)next, (void *)options.command, (size_t)options.words * sizeof *line);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 2; i++) {
        if ((outputs[i] = memfd_create("output", MFD_CLOEXEC)) < 0)
            err(EXIT_FAILURE, "cannot keep the program's output");
        posix_spawn_file_actions_adddup2(&actions, outputs[i], STDOUT_FILENO + i);
    }
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    catch_signals();
    pid_t pid;
    const int failure = posix_spawn(&pid, options.mpiexec, &actions, NULL, line, environ);
    if (failure)
        errx(EXIT_FAILURE, "cannot run %s: %s", options.mpiexec, strerror(failure));
    mpiexec = pid;
    overdue = false;
    posix_spawn_file_actions_destroy(&actions);
    free((void *)line);
}

bool job_has_ended(void)
{
    if (mpiexec && waitpid(mpiexec, &wait_status, WNOHANG) > 0)
        mpiexec = 0;
    return !mpiexec;
}

void job_abandon(void)
{
    if (mpiexec && kill(mpiexec, SIGTERM) == 0)
        TEMP_FAILURE_RETRY(waitpid(mpiexec, NULL, 0));
    mpiexec = 0;
}

/* As one string, so a null byte becomes a mark that can be seen. */
static char *collect(int file, char *text)
{
    const size_t size = (size_t)lseek(file, 0, SEEK_END);
    text = runtime_realloc(text, size + 1, 1);
    for (ssize_t done = 0, got; (size_t)done < size; done += got)
        if ((got = pread(file, text + done, size - (size_t)done, done)) <= 0)
            err(EXIT_FAILURE, "cannot read the program's output");
    for (char *null = text; (null = memchr(null, 0, (size_t)(text + size - null)));)
        *null = '?';
    text[size] = 0;
    close(file);
    return text;
}

static void exit_if_unstartable(const struct job_result *result)
{
    static const char head[] = "\nmpiexec: rank ";
    for (const char *line = result->err; result->status && (line = strstr(line, head)); line++) {
        int matched = 0;
        (void)sscanf(line + strlen(head), "%*[0-9] on %*[^ ] cannot %n", &matched);
        if (matched) {
            (void)fprintf(stderr, "%.*s\n", (int)strcspn(line + 1, "\n"), line + 1);
            exit(result->status);
        }
    }
}

struct job_result job_finish(void)
{
    static struct job_result result;
    const bool first = !result.out;
    alarm(is_timed ? 0 : (unsigned)(options.timeout < INT_MAX ? options.timeout : INT_MAX));
    if (mpiexec)
        TEMP_FAILURE_RETRY(waitpid(mpiexec, &wait_status, 0));
    mpiexec = 0;
    alarm(0);
    result.status = overdue                  ? JOB_TIMED_OUT
                    : WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                             : JOB_SIGNALLED + WTERMSIG(wait_status);
    result.out = collect(outputs[0], result.out);
    result.err = collect(outputs[1], result.err);
    if (first)
        exit_if_unstartable(&result);
    return result;
}
