/* Turns the ranks' records into events in Chrome's trace format. */
#ifndef MPIEXEC_TRACE_EVENTS_H
#define MPIEXEC_TRACE_EVENTS_H

#include <stddef.h>
#include <stdint.h>

/* What stands round the events, each of which is a line that begins with its comma. */
#define TRACE_HEAD                                                                                           \
    "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"                                                        \
    "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}" \
    "}\n"
#define TRACE_TAIL "]}\n"

/* Takes whole lines, and gives a string to free. The trace's time starts at that second of the time of day.
 */
char *trace_events_of(const char *records, size_t size, int64_t origin);

#endif
