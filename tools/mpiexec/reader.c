/* Reads options and their values. Unlike getopt, this takes options with two values, and no abbreviations,
 * which would let another launcher's option pass for one of ours. */
#include "tools/mpiexec/reader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct reader reader;

static int source = 1; /* the command line, and then one more for each setting */
static struct owner {
    int source;
    const char *lenient_setting;
} owners[SUBJECT_COUNT];
static jmp_buf escape;

bool reader_is(const char *names)
{
    const char *name = reader.name + (reader.name[1] == '-' ? 2 : 1);
    return text_among(name, strcspn(name, "="), names);
}

const char *reader_take(void)
{
    const char *value = reader.attached;
    reader.attached = NULL;
    if (!value && !*reader.words)
        reader_refuse("%s needs a value", reader.option);
    return value ? value : *reader.words++;
}

long reader_number(const char *text, long least, long most)
{
    long number = text_number(text, most);
    if (number < least)
        reader_refuse("%s takes a whole number from %ld to %ld, not '%s'", reader.option, least, most, text);
    return number;
}

int reader_count(const char *text)
{
    return (int)reader_number(text, 1, RANKS_MAX);
}

char *reader_path(const char *path)
{
    if (!*path)
        reader_refuse("%s needs a path", reader.option);
    return *path == '/' ? text_format("%s", path)
                        : text_format("%s/%s", reader.request->plan.directory, path);
}

bool reader_may(enum subject subject)
{
    if (!owners[subject].source)
        owners[subject] = (struct owner){source, reader.lenient ? reader.setting : NULL};
    return owners[subject].source == source;
}

void reader_print_advice(void)
{
    for (int i = 0; i < reader.advice.count && !reader.request->quiet; i++)
        fprintf(stderr, "mpiexec: %s\n", reader.advice.items[i]);
    strings_free(&reader.advice);
}

bool reader_overrule(enum subject subject, const char *complaint)
{
    const char *setting = owners[subject].lenient_setting;
    if (setting)
        strings_add(&reader.advice, text_format("%s is overruled: %s", setting, complaint));
    reader_print_advice();
    return setting;
}

void reader_advise(const char *value, const char *remedy)
{
    const char *what = reader.setting ? reader.setting
                       : value        ? text_format("%s %s", reader.option, value)
                                      : reader.option;
    strings_add(&reader.advice, text_format("%s is ignored: %s", what, remedy));
}

void reader_refuse(const char *format, ...)
{
    char *complaint;
    va_list arguments;
    va_start(arguments, format);
    complaint = checked(vasprintf(&complaint, format, arguments) < 0 ? NULL : complaint);
    va_end(arguments);
    if (!reader.lenient)
        die(EXIT_USAGE, "%s", complaint);
    reader_advise(NULL, complaint);
    longjmp(escape, 1);
}

void reader_read_setting(const char *setting, bool lenient, void (*read)(const void *), const void *context)
{
    /* A setting replaces no list that has items, and adds only to the exports. */
    struct request before = *reader.request;
    source++;
    reader.setting = setting;
    reader.lenient = lenient;
    if (!setjmp(escape)) {
        read(context);
    } else {
        before.plan.exports = reader.request->plan.exports;
        *reader.request = before;
        for (int subject = 0; subject < SUBJECT_COUNT; subject++)
            if (owners[subject].source == source)
                owners[subject] = (struct owner){0};
    }
    reader.lenient = false;
}
