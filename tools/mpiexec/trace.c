/* Frames the ranks' trace events as one JSON file. The ranks write whole lines, each with its comma first. */
#include "tools/mpiexec/trace.h"

#include "tools/mpiexec/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char head[] = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                           "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"process_sort_index\","
                           "\"args\":{\"sort_index\":0}}\n";
static const char tail[] = "]}\n";

static FILE *file;
static const char *name;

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
    if (!(file = fopen(path, "we")) || !append(head, strlen(head)))
        die(EXIT_FAILURE, "%s", complaint());
}

char *trace_write(const char *data, size_t size)
{
    return file && !append(data, size) ? complaint() : NULL;
}

void trace_close(void)
{
    if (file && fputs(tail, file) >= 0)
        (void)fclose(file);
}
