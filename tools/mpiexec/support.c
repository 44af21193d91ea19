/* Memory, strings and fatal errors for mpiexec. */
#include "tools/mpiexec/support.h"

#include <errno.h>
#include <fnmatch.h>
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

void *checked(void *memory)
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

void text_append(char **text, const char *format, ...)
{
    char *more;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&more, format, arguments);
    va_end(arguments);
    checked(length < 0 ? NULL : more);
    const size_t used = *text ? strlen(*text) : 0;
    *text = checked(realloc(*text, used + (size_t)length + 1));
    memcpy(*text + used, more, (size_t)length + 1);
    free(more);
}

char *text_make_printable(char *text)
{
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\177')
            *at = '?';
    return text;
}

int compare_longs(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

unsigned long long random_bits(void)
{
    unsigned long long bits;
    if (getentropy(&bits, sizeof bits))
        die(EXIT_FAILURE, "cannot get random numbers: %s", strerror(errno));
    return bits;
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

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts(text, *prefixes))
        prefixes++;
    return *prefixes;
}

char *text_next_line(char **rest)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + (text_starts(end, "\r\n") ? 2 : 1) : NULL;
    *end = '\0';
    return text_starts(line, byte_order_mark) ? line + strlen(byte_order_mark) : line;
}

bool text_among(const char *word, size_t length, const char *list)
{
    for (size_t size; (size = strcspn(list, " ")); list += size + (list[size] == ' '))
        if (size == length && !strncmp(word, list, length))
            return true;
    return false;
}

bool text_matches(const char *text, const char *patterns)
{
    char *copy = text_format("%s", patterns), *rest = copy, *pattern;
    while ((pattern = strsep(&rest, " ")) && fnmatch(pattern, text, FNM_CASEFOLD | FNM_EXTMATCH))
        continue;
    free(copy);
    return pattern;
}

char *text_read_file(const char *path, char **text, size_t *size)
{
    enum { MIB_MAX = 32, SIZE_LIMIT = MIB_MAX << 20 };
    *text = allocate(SIZE_LIMIT + 2, 1); /* only the pages that are used take memory */
    FILE *file = fopen(path, "re");
    *size = file ? fread(*text, 1, SIZE_LIMIT + 1, file) : 0;
    char *complaint = !file || ferror(file) ? text_format("cannot read '%s': %s", path, strerror(errno))
                      : *size > SIZE_LIMIT  ? text_format("'%s' is larger than %d MiB", path, MIB_MAX)
                                            : NULL;
    if (file)
        fclose(file);
    return complaint;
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
    if (item)
        free(*item);
    if (!strchr(assignment, '=')) {
        if (item)
            memmove(item, item + 1,
                    (size_t)(environment->items + environment->count-- - item) * sizeof *item);
    } else if (item) {
        *item = checked(strdup(assignment));
    } else {
        strings_add(environment, assignment);
    }
}

const char *strings_lookup(const struct strings *environment, const char *name)
{
    char **item = find_variable(environment, name);
    return item ? *item + strcspn(name, "=") + 1 : NULL;
}

bool strings_split(struct strings *strings, const char *text)
{
    char *word = allocate(strlen(text) + 1, 1), quote = 0;
    while (*(text += strspn(text, " \t\n")) && *text != '#') {
        char *end = word;
        for (; *text && (quote || !strchr(" \t\n", *text)); text++)
            if (*text == quote)
                quote = 0;
            else if (!quote && strchr("'\"", *text))
                quote = *text;
            else if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\", text[1]))))
                *end++ = *++text;
            else
                *end++ = *text;
        *end = '\0';
        strings_add(strings, word);
    }
    free(word);
    return !quote;
}

void strings_free(struct strings *strings)
{
    for (int i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct strings){0};
}
