/* Usage: trace-writer FILE. Under another launcher, each rank has one of these, which takes its records from
 * a socket on standard input and adds their events to the job's file.
 *
 * The first to write notes in the file's head when the trace's time starts. Each write is under a lock, which
 * also makes NFS agree on the file's end, and leaves the tail in place, so the file is always valid. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "mpi/lab/trace.h"
#include "tools/mpiexec/trace_events.h"

static const char origin_key[] = "{\"began\":\"";
static int file;

static int write_at(off_t offset, const char *text)
{
    for (ssize_t written; *text; text += written, offset += written)
        if ((written = pwrite(file, text, strlen(text), offset)) < 0)
            return errno;
    return 0;
}

static int append_locked(const char *records, size_t size)
{
    char head[sizeof TRACE_HEAD + 64] = "";
    if (pread(file, head, sizeof head - 1, 0) <= 0) {
        (void)sprintf(head, "%s%lld\",%s%s", origin_key, (long long)time(NULL) - 1, &TRACE_HEAD[1],
                      TRACE_TAIL);
        const int error = write_at(0, head);
        if (error)
            return error;
    }
    char *events = trace_events_of(records, size, strtoll(head + strlen(origin_key), NULL, 10)), *whole;
    const off_t end = lseek(file, 0, SEEK_END) - (off_t)strlen(TRACE_TAIL);
    const int error = asprintf(&whole, "%s%s", events, TRACE_TAIL) < 0 ? ENOMEM : write_at(end, whole);
    if (error != ENOMEM)
        free(whole);
    free(events);
    if (error && !ftruncate(file, end))
        write_at(end, TRACE_TAIL);
    return error;
}

/* These give an errno, or 0. */
static int append(const char *records, size_t size)
{
    if (flock(file, LOCK_EX))
        return errno;
    const int error = append_locked(records, size);
    return flock(file, LOCK_UN) && !error ? errno : error;
}

/* After a failure it goes on reading, so that the rank can finish, and hear of it then. */
static void serve(void)
{
    static char records[1 << 16];
    int error = 0;
    size_t size = 0;
    for (ssize_t got; (got = read(STDIN_FILENO, records + size, sizeof records - 1 - size)) > 0;) {
        size += (size_t)got;
        const char *last = memrchr(records, '\n', size);
        if (!last)
            continue;
        const char *before = memrchr(records, '\n', (size_t)(last - records));
        const size_t whole = (size_t)(last + 1 - records);
        error = error ? error : append(records, whole);
        if (strtol(before ? before + 1 : records, NULL, 10) == TRACE_CONCLUSION &&
            write(STDIN_FILENO, &error, sizeof error) < 0)
            return;
        memmove(records, records + whole, size -= whole);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "Oriel's library runs this program for ORIEL_TRACE=FILE");
    if ((file = open(argv[1], O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        err(EXIT_FAILURE, "cannot write the trace '%s'", argv[1]);
    /* A launcher's first signal ends the rank, and this then ends by itself, with nothing lost. */
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        (void)signal(ignored[i], SIG_IGN);
    const pid_t child = fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot fork");
    if (child == 0)
        serve();
    return EXIT_SUCCESS;
}
