/* Memory, strings and fatal errors for mpiexec. What describes the job lives until the process exits. */
#ifndef MPIEXEC_SUPPORT_H
#define MPIEXEC_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

enum {
    EXIT_USAGE = 2,
    EXIT_FINDING = 66,
    EXIT_TIMEOUT = 124,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL = 128
};

/* Owns its items, which end with NULL once there is one. */
struct strings {
    char **items;
    int count;
};

_Noreturn void die(int status, const char *format, ...) PRINTF(2);
void *checked(void *memory) __attribute__((returns_nonnull));               /* NULL is fatal */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
/* Makes room for two more items, zeroed, in an array that only this function has sized. */
void *grow(void *array, int count, size_t size) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
/* To a text that is NULL or on the heap. */
void text_append(char **text, const char *format, ...) PRINTF(2);
/* Turns control characters into '?', so that a user's text stays text on a terminal. */
char *text_make_printable(char *text);
int compare_longs(const void *a, const void *b); /* for qsort */
unsigned long long random_bits(void);
/* The value of a string of decimal digits if it is at most `most`, or else -1. */
long text_number(const char *text, long most);
bool text_starts(const char *text, const char *prefix);
bool text_starts_with_any(const char *text, const char *const *prefixes); /* which end with NULL */
/* Cuts off the next line, without its LF, CRLF or CR or a byte-order mark. `rest` is NULL after the last. */
char *text_next_line(char **rest);
/* Whether a word of that length is in a list that spaces separate. */
bool text_among(const char *word, size_t length, const char *list);
/* Whether the text, in any letter case, fits one of a list of extended shell patterns that spaces separate.
 */
bool text_matches(const char *text, const char *patterns);
/* Reads the whole of a small file, and puts a NUL after it. Returns NULL or a complaint. */
char *text_read_file(const char *path, char **text, size_t *size);

void strings_add(struct strings *strings, const char *item);
/* Puts NAME=VALUE in an environment, in place of any earlier NAME. A bare NAME only removes that. */
void strings_assign(struct strings *environment, const char *assignment);
/* The name may also be that of an assignment. */
const char *strings_lookup(const struct strings *environment, const char *name);
/* Adds the words of a text, which quotes and backslashes group as in a shell. False if a quote is open. */
bool strings_split(struct strings *strings, const char *text);
void strings_free(struct strings *strings);

#endif
