/* A line is the mark, the host's number, the kind, and data in which an escape hides each newline. */
#include "tools/mpiexec/lines.h"

#include "tools/mpiexec/plan.h"

#include <stdio.h>
#include <stdlib.h>

#define MARK "oriel "

enum { LINE_SIZE = 1000, ESCAPE = 0x10, FLIP = 0x40 };

void lines_encode(struct evbuffer *buffer, struct line line)
{
    for (const char *from = line.data, *end = from + line.size; from < end;) {
        char text[LINE_SIZE], *to = text + sprintf(text, MARK "%d%c", line.host, line.kind);
        for (; from < end && to + 3 <= text + sizeof text; from++) {
            bool hidden = *from == '\n' || *from == ESCAPE;
            if (hidden)
                *to++ = ESCAPE;
            *to++ = (char)(hidden ? *from ^ FLIP : *from);
        }
        *to++ = '\n';
        evbuffer_add(buffer, text, (size_t)(to - text));
    }
}

bool lines_decode(char *text, size_t size, struct line *line)
{
    if (!text_starts(text, MARK))
        return false;
    char *number = text + sizeof MARK - 1, *kind, *to = text;
    unsigned long host = strtoul(number, &kind, 10);
    if (kind == number || host >= HOSTS_MAX || (*kind != LINE_DATA && *kind != LINE_END))
        return false;
    *line = (struct line){.host = (int)host, .kind = (enum line_kind) * kind, .data = text};
    for (const char *from = kind + 1, *end = text + size; from < end; from++)
        *to++ = (char)(*from == ESCAPE ? *++from ^ FLIP : *from);
    *to = '\0';
    line->size = (size_t)(to - text);
    return true;
}
