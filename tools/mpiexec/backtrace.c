/* Prints the backtrace of its parent, a rank that has crashed and that waits for it. The one argument lists
 * the rank, the signal, the address of the fault and the return addresses. */
#include "tools/mpiexec/source.h"
#include "tools/mpiexec/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_S = 20 };

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_USAGE;
    alarm(PATIENCE_S);
    setvbuf(stderr, NULL, _IOFBF, BUFSIZ * 4); /* so that the lines of two ranks do not mix */
    char *rest = argv[1], *end;
    const long rank = strtol(rest, &rest, 10), signal = strtol(rest, &rest, 10);
    struct source *source = source_open(getppid());
    fprintf(stderr, "oriel: rank %ld got signal %ld (%s). Backtrace:\n", rank, signal,
            strsignal((int)signal));
    for (int frame = 0;; frame++, rest = end) {
        const uint64_t address = strtoull(rest, &end, 16);
        if (end == rest)
            break;
        const struct place place = source_find(source, address - (frame > 0));
        char *where = source_where(place);
        char *line = text_format("  #%d %s at %s", frame, place.function ? place.function : "?", where);
        fprintf(stderr, "%s\n", text_make_printable(line));
        free(line);
        free(where);
        if (place.function && !strcmp(place.function, "main"))
            break;
    }
    source_close(source);
    return fflush(stderr) ? EXIT_FAILURE : EXIT_SUCCESS;
}
