/* Fuzzes the lines that a Slurm step's tasks write. Any bytes must come back as they were, in short lines. */
#include "tools/mpiexec/lines.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct line line;
    char *text = memcpy(calloc(size + 1, 1), data, size);
    if (lines_decode(text, size, &line) && (line.host < 0 || line.size > size))
        abort();
    free(text);

    struct evbuffer *buffer = evbuffer_new();
    lines_encode(buffer, (struct line){(int)(size % 1000), LINE_DATA, (const char *)data, size});
    size_t at = 0;
    for (size_t length; (text = evbuffer_readln(buffer, &length, EVBUFFER_EOL_LF)); free(text)) {
        if (length + 1 >= 1024 || !lines_decode(text, length, &line) || line.host != (int)(size % 1000) ||
            line.size > size - at || memcmp(line.data, data + at, line.size) != 0)
            abort();
        at += line.size;
    }
    if (at != size)
        abort();
    evbuffer_free(buffer);
    return 0;
}
