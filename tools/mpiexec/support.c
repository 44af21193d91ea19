/* Memory, strings and fatal errors for mpiexec. */
#include "tools/mpiexec/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void die(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("mpiexec: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(status);
}

static void *checked(void *memory)
{
    if (!memory)
        die(EXIT_FAILURE, "out of memory");
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *grow(void *array, int count, size_t size)
{
    size_t used = (size_t)count;
    if (!(used & (used - 1)))
        array = checked(reallocarray(array, 2 * used + 2, size));
    memset((char *)array + used * size, 0, 2 * size);
    return array;
}

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

long text_number(const char *text, long most)
{
    if (!*text || text[strspn(text, "0123456789")])
        return -1;
    unsigned long value = strtoul(text, NULL, 10);
    return value <= (unsigned long)most ? (long)value : -1;
}

bool text_starts(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

void strings_add(struct strings *strings, const char *item)
{
    strings->items = grow(strings->items, strings->count, sizeof *strings->items);
    strings->items[strings->count++] = checked(strdup(item));
}

static char **find_variable(const struct strings *environment, const char *name)
{
    size_t length = strcspn(name, "=");
    for (int i = 0; i < environment->count; i++)
        if (!strncmp(environment->items[i], name, length) && environment->items[i][length] == '=')
            return &environment->items[i];
    return NULL;
}

void strings_assign(struct strings *environment, const char *assignment)
{
    char **item = find_variable(environment, assignment);
    if (item) {
        free(*item);
        *item = checked(strdup(assignment));
    } else {
        strings_add(environment, assignment);
    }
}

const char *strings_lookup(const struct strings *environment, const char *name)
{
    char **item = find_variable(environment, name);
    return item ? *item + strlen(name) + 1 : NULL;
}

void strings_free(struct strings *strings)
{
    for (int i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct strings){0};
}
