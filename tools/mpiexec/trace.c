/* Makes one JSON file of the ranks' trace records, which come as whole lines. */
#include "tools/mpiexec/trace.h"

#include "tools/mpiexec/support.h"
#include "tools/mpiexec/trace_events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char head[] = TRACE_HEAD, tail[] = TRACE_TAIL;

static FILE *file;
static const char *name;
static time_t began;

static char *complaint(void)
{
    return text_format("cannot write the trace '%s': %s", name, strerror(errno));
}

/* The tail goes ahead of the position, so the file is valid even if we are killed. A pipe refuses that. */
static bool append(const char *data, size_t size)
{
    return fwrite(data, 1, size, file) == size && !fflush(file) &&
           (pwrite(fileno(file), tail, strlen(tail), ftello(file)) > 0 || ftello(file) < 0);
}

void trace_open(const char *path)
{
    name = path;
    began = time(NULL);
    if (!(file = fopen(path, "we")) || !append(head, strlen(head)))
        die(EXIT_FAILURE, "%s", complaint());
}

char *trace_write(const char *data, size_t size)
{
    if (!file)
        return NULL;
    char *events = trace_events_of(data, size, began);
    char *failure = append(events, strlen(events)) ? NULL : complaint();
    free(events);
    return failure;
}

void trace_close(void)
{
    if (file && fputs(tail, file) >= 0)
        (void)fclose(file);
}
