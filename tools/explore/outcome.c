#include "tools/explore/outcome.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/runtime.h"
#include "tools/explore/options.h"

enum { SHOWN_LINES = 20, SHOWN_ERROR_LINES = 5, LAST_SIGNAL = 31 };

static struct outcome {
    char *text; /* the ending, and then the ranks' lines */
    char *errors, *example;
    size_t runs, order;
} * outcomes;
static size_t count;

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line != 0);
}

static long rank_of(const char *line)
{
    return *line == '[' ? strtol(line + 1, NULL, 10) : 0;
}

static int compare_lines(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) < rank_of(b) ? -1 : 1;
    return a < b ? -1 : 1;
}

/* Each rank's lines keep their order, but which rank printed first is no part of the outcome. */
static void write_by_rank(FILE *to, const char *out, int rank)
{
    size_t total = 0;
    for (const char *line = out; *line; line = next_line(line))
        total++;
    const char **lines = (const char **)runtime_alloc(total, sizeof *lines), **next = lines;
    for (const char *line = out; *line; line = next_line(line))
        if (rank == EVERY_RANK || rank_of(line) == rank)
            *next++ = line;
    qsort((void *)lines, (size_t)(next - lines), sizeof *lines, compare_lines);
    for (const char **line = lines; line < next; line++)
        (void)fprintf(to, "%.*s\n", (int)strcspn(*line, "\n"), *line);
    free((void *)lines);
}

static void write_ending(FILE *to, int status)
{
    const int signal = status - JOB_SIGNALLED;
    if (!status)
        (void)fputs("ends normally\n", to);
    else if (status == JOB_TIMED_OUT)
        (void)fprintf(to, "hangs (no end after %ld s)\n", options.timeout);
    else if (signal > 0 && signal <= LAST_SIGNAL)
        (void)fprintf(to, "crashes with signal %d (%s)\n", signal, sigabbrev_np(signal));
    else
        (void)fprintf(to, "fails with exit status %d\n", status);
}

/* A standstill that kindness does not end either is listed once, without the condition. */
static bool is_plain_form(const char *plain, const char *other)
{
    const size_t word = strcspn(plain, ": ");
    return !strncmp(plain, other, word) && !strncmp(other + word, OUTCOME_UNLESS, strlen(OUTCOME_UNLESS)) &&
           !strcmp(plain + word, other + word + strlen(OUTCOME_UNLESS));
}

void outcome_add(const struct job_result *result, const char *ending, int rank, const char *example)
{
    char *text;
    size_t size;
    FILE *to = open_memstream(&text, &size);
    if (ending)
        (void)fprintf(to, "%s\n", ending);
    else
        write_ending(to, result->status);
    write_by_rank(to, result->out, rank);
    (void)fclose(to);
    for (size_t i = 0; i < count; i++) {
        if (is_plain_form(text, outcomes[i].text)) {
            free(outcomes[i].text);
            free(outcomes[i].example);
            outcomes[i].text = strdup(text);
            outcomes[i].example = strdup(example);
        }
        if (!strcmp(outcomes[i].text, text) || is_plain_form(outcomes[i].text, text)) {
            outcomes[i].runs++;
            free(text);
            return;
        }
    }
    /* mpiexec's first line names the seed, and what it says of a job that we have ended is no news. */
    const char *errors = ending || (!result->status && !options.replay) ? "" : next_line(result->err);
    outcomes = runtime_realloc(outcomes, count + 1, sizeof *outcomes);
    outcomes[count] = (struct outcome){text, strdup(errors), strdup(example), 1, count};
    count++;
}

size_t outcome_count(void)
{
    return count;
}

static int compare_counts(const void *left, const void *right)
{
    const struct outcome *a = left, *b = right;
    if (a->runs != b->runs)
        return a->runs > b->runs ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(((const struct outcome *)left)->text, ((const struct outcome *)right)->text);
}

static void print_indented(const char *line, size_t most)
{
    for (; *line && most; line = next_line(line), most--)
        printf("    %.*s\n", (int)strcspn(line, "\n"), line);
    if (*line)
        puts("    ...");
}

static const char *last_lines(const char *text, size_t wanted)
{
    const char *ahead = text;
    while (wanted--)
        ahead = next_line(ahead);
    for (; *ahead; ahead = next_line(ahead))
        text = next_line(text);
    return text;
}

void outcome_print(bool by_count, bool in_full)
{
    if (count)
        qsort(outcomes, count, sizeof *outcomes, by_count ? compare_counts : compare_texts);
    for (size_t i = 0; i < count; i++) {
        const struct outcome *outcome = &outcomes[i];
        if (!in_full)
            printf("\n%zu run%s, such as ", outcome->runs, outcome->runs == 1 ? "" : "s");
        printf("%s: %.*s\n", outcome->example, (int)strcspn(outcome->text, "\n"), outcome->text);
        print_indented(next_line(outcome->text), in_full ? SIZE_MAX : SHOWN_LINES);
        print_indented(in_full ? outcome->errors : last_lines(outcome->errors, SHOWN_ERROR_LINES), SIZE_MAX);
    }
}
