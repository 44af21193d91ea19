/* Takes a finding apart into the places that it names, for the suppressions and for JSON. */
#include "tools/mpiexec/findings.h"

#include "tools/mpiexec/console.h"
#include "tools/mpiexec/support.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <regex.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct suppression {
    const char *kind;
    struct strings patterns;
};

/* A report's line of the form "  rank 0: MPI_Put at file.c:12". */
struct place {
    long rank, line; /* line is 0 without debug information, and then the file is the program's */
    char *call, *file;
};

static struct suppression *suppressions;
static int suppression_count, errors;
static FILE *json;
static const char *json_path;

/* Leaves one space between words, and none at the ends. */
static char *squeeze(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++)
        if (!isspace((unsigned char)*from))
            *to++ = *from;
        else if (to > text && from[1] && !isspace((unsigned char)from[1]))
            *to++ = ' ';
    *to = '\0';
    return text;
}

static char *without_comment(char *line)
{
    char *c = line;
    while (*c && (*c != '#' || (c > line && !isspace((unsigned char)c[-1]))))
        c++;
    *c = '\0';
    return line;
}

void findings_read_suppressions(const char *path)
{
    char *rest;
    size_t size;
    const char *complaint = text_read_file(path, &rest, &size);
    if (complaint)
        die(EXIT_USAGE, "%s", complaint);
    if (strlen(rest) != size)
        die(EXIT_USAGE, "'%s' holds a null byte: save it as ASCII or UTF-8", path);
    for (int number = 1; rest; number++) {
        char *places = without_comment(text_next_line(&rest));
        struct suppression next = {.kind = squeeze(strsep(&places, ":"))};
        if (!*next.kind && !places)
            continue;
        if (!*next.kind || !places || !strings_split(&next.patterns, places) || !next.patterns.count)
            die(EXIT_USAGE,
                "%s:%d: a suppression is a kind, a colon and places, as in 'data race: halo.c:12'", path,
                number);
        suppressions = grow(suppressions, suppression_count, sizeof *suppressions);
        suppressions[suppression_count++] = next;
    }
}

static char *json_complaint(void)
{
    return text_format("cannot write the findings to '%s': %s", json_path, strerror(errno));
}

void findings_open_json(const char *path)
{
    json_path = path;
    if (!(json = fopen(path, "we")))
        die(EXIT_FAILURE, "%s", json_complaint());
}

static char *part(const char *line, regmatch_t match)
{
    return text_format("%.*s", (int)(match.rm_eo - match.rm_so), line + match.rm_so);
}

static bool read_place(const char *line, struct place *place)
{
    regex_t form;
    regmatch_t found[2];
    const char *call = strstr(line, ": "), *at = call ? strstr(call, " at ") : NULL;
    if (!text_starts(line, "  rank") || !at ||
        regcomp(&form, "(:[0-9]+|\\+0x[0-9a-f]+)([ :,]|$)", REG_EXTENDED))
        return false;
    const char *file = at + strlen(" at ");
    const bool has_end = !regexec(&form, file, LENGTH(found), found, 0);
    regfree(&form);
    if (!has_end)
        return false;
    *place = (struct place){strtol(line + strcspn(line, "0123456789"), NULL, 10),
                            file[found[1].rm_so] == ':' ? strtol(file + found[1].rm_so + 1, NULL, 10) : 0,
                            part(call, (regmatch_t){2, (regoff_t)(at - call)}),
                            part(file, (regmatch_t){0, found[1].rm_so})};
    return true;
}

/* A pattern may leave out the line, and directories at the front. */
static bool fits(const char *pattern, const struct place *place)
{
    char *whole = text_format("%s:%ld", place->file, place->line);
    bool found = false;
    for (const char *tail = whole; tail && !found; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
        found = !fnmatch(pattern, tail, FNM_CASEFOLD) ||
                !fnmatch(pattern, place->file + (tail - whole), FNM_CASEFOLD);
    free(whole);
    return found;
}

/* Each pattern must fit one of the places. A lone star fits a finding that names none, too. */
static bool suppresses(const struct suppression *suppression, const char *kind, const struct place *places,
                       int count)
{
    bool all = !fnmatch(suppression->kind, kind, FNM_CASEFOLD);
    for (char **pattern = suppression->patterns.items; all && *pattern; pattern++) {
        all = !strcmp(*pattern, "*");
        for (int i = 0; i < count && !all; i++)
            all = fits(*pattern, &places[i]);
    }
    return all;
}

/* In ASCII, with the replacement character for a byte that is not UTF-8. */
static void write_member(const char *before, const char *text, size_t left)
{
    iconv_t to_utf16 = iconv_open("UTF-16LE", "UTF-8");
    uint16_t *units = allocate(left + 1, sizeof *units);
    char *from = (char *)text, *to = (char *)units;
    for (size_t room = left * sizeof *units;
         iconv(to_utf16, &from, &left, &to, &room) == (size_t)-1 && left;) {
        to = mempcpy(to, "\xfd\xff", sizeof *units);
        from++, left--, room -= sizeof *units;
    }
    fprintf(json, "%s\"", before);
    for (const uint16_t *unit = units; (const char *)unit < to; unit++) {
        const unsigned code = le16toh(*unit);
        if (code == '\n')
            fputs("\\n", json);
        else
            fprintf(json, code < ' ' || code > '~' || strchr("\"\\<", (int)code) ? "\\u%04x" : "%c", code);
    }
    fputc('"', json);
    free(units);
    iconv_close(to_utf16);
}

static bool write_json(const char *kind, const char *text, const struct place *places, int count)
{
    write_member("{\"severity\":", text, strcspn(text, ":"));
    write_member(",\"kind\":", kind, strlen(kind));
    fputs(",\"places\":[", json);
    for (int i = 0; i < count; i++) {
        fprintf(json, "%s{\"rank\":%ld", i ? "," : "", places[i].rank);
        write_member(",\"call\":", places[i].call, strlen(places[i].call));
        write_member(",\"file\":", places[i].file, strlen(places[i].file));
        fprintf(json, ",\"line\":%ld}", places[i].line);
    }
    write_member("],\"text\":", text, strlen(text));
    return fputs("}\n", json) >= 0 && !fflush(json);
}

static void print(const char *text)
{
    char *line = text_format("oriel check: %s\n", text);
    console_write(-1, STDERR_FILENO, line, strlen(line));
    free(line);
}

char *findings_take(const char *key, const char *text)
{
    static void *known;
    int (*const compare)(const void *, const void *) = (int (*)(const void *, const void *))strcmp;
    if (tfind(key, &known, compare))
        return NULL;
    checked(tsearch(text_format("%s", key), &known, compare));
    char *kind = text_format("%.*s", (int)strcspn(key, "\n"), key);
    struct place *places = NULL;
    int count = 0;
    char *copy = text_format("%s", text);
    for (char *rest = copy; rest;) {
        places = grow(places, count, sizeof *places);
        count += read_place(strsep(&rest, "\n"), &places[count]);
    }
    bool suppressed = false;
    for (int i = 0; i < suppression_count && !suppressed; i++)
        suppressed = suppresses(&suppressions[i], kind, places, count);
    if (!suppressed)
        print(text);
    errors += !suppressed && text_starts(text, "error");
    char *complaint = json && !suppressed && !write_json(kind, text, places, count) ? json_complaint() : NULL;
    while (count--) {
        free(places[count].call);
        free(places[count].file);
    }
    free(places);
    free(copy);
    free(kind);
    return complaint;
}

bool findings_conclude(void)
{
    char *text = text_format("%d error%s", errors, errors == 1 ? "" : "s");
    if (errors)
        print(text);
    free(text);
    return errors;
}
