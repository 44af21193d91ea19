/* The C library is not instrumented, so mpicc has the linker send the program's calls of these functions
 * here. Each notes the bytes that it touches, under its own name. */
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/lab/instrument/threads.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define NOTE(address, size, kind) NOTE_AS(__func__ + strlen("__wrap_"), address, size, kind)
#define READS(address, size) NOTE(address, size, ACCESS_LOAD)
#define WRITES(address, size) NOTE(address, size, ACCESS_STORE)
/* The notes come after the call, whose arguments are a, b, c and so on. */
#define WRAP(name, ...) PASS_ON(__wrap_##name, name, , (__VA_ARGS__))

/* With its null character, unless that many come first. */
static size_t text_size(word text, size_t most)
{
    const size_t length = strnlen((const char *)text, most);
    return length + (length < most);
}
#define TEXT(text) text_size((word)(text), SIZE_MAX)

/* Clang calls these three by names of its own. */
#define MEMORY(name, ...) WRAP(name, __VA_ARGS__) PASS_ON(__tsan_##name, name, , (__VA_ARGS__))
MEMORY(memcpy, READS(b, c), WRITES(a, c))
MEMORY(memmove, READS(b, c), WRITES(a, c))
MEMORY(memset, WRITES(a, c))
WRAP(memcmp, READS(a, c), READS(b, c))
WRAP(memchr, READS(a, result ? result - a + 1 : c))
WRAP(strlen, READS(a, result + 1))
WRAP(strnlen, READS(a, text_size(a, b)))
WRAP(strchr, READS(a, result ? result - a + 1 : TEXT(a)))
WRAP(strstr, READS(a, result ? result - a + TEXT(b) - 1 : TEXT(a)), READS(b, TEXT(b)))
WRAP(strncpy, READS(b, text_size(b, c)), WRITES(a, c))
WRAP(strcat, READS(b, TEXT(b)), WRITES(a + TEXT(a) - TEXT(b), TEXT(b)))
WRAP(strncat, READS(b, text_size(b, c)), WRITES(a + TEXT(a) - text_size(b, c), text_size(b, c)))
WRAP(strcmp, READS(a, TEXT(a)), READS(b, TEXT(b)))
WRAP(strncmp, READS(a, text_size(a, c)), READS(b, text_size(b, c)))
WRAP(fgets, WRITES(a, result ? TEXT(a) : 0))
WRAP(fwrite, READS(a, (b * result)))
WRAP(fread, WRITES(a, (b * result)))
WRAP(qsort, WRITES(a, (b * c)))
#define BOTH(one, other, ...) WRAP(one, __VA_ARGS__) WRAP(other, __VA_ARGS__)
BOTH(strcpy, stpcpy, READS(b, TEXT(b)), WRITES(a, TEXT(b)))
BOTH(strdup, strrchr, READS(a, TEXT(a)))
BOTH(puts, fputs, READS(a, TEXT(a)))
BOTH(write, pwrite, READS(b, (ssize_t)result > 0 ? result : 0))
BOTH(read, pread, WRITES(b, (ssize_t)result > 0 ? result : 0))
BOTH(atoi, strtol, READS(a, 1))

/* Notes what each %s reads. It stops at what it does not know, such as a numbered argument. */
static void note_texts(const void *caller, const char *what, const char *format, va_list values)
{
    for (const char *c = format; (c = strchr(c, '%')); c++) {
        size_t most = SIZE_MAX;
        for (c++; *c && strchr("-+ #'0123456789.*hlLjzt", *c); c++) {
            const long number = *c == '*' ? va_arg(values, int) : strtol(c + 1, NULL, 10);
            most = (*c == '*' ? c[-1] : *c) == '.' ? (size_t)number : most;
        }
        const char *text = *c == 's' ? va_arg(values, const char *) : NULL;
        if (text && c[-1] != 'l')
            oriel_private_access(caller, what, text, text_size((word)text, most), ACCESS_LOAD);
        else if (!*c || !strchr("diouxXcpaAeEfFgGs%m", *c))
            return;
        else if (strchr("aAeEfFgG", *c))
            c[-1] == 'L' ? (void)va_arg(values, long double) : (void)va_arg(values, double);
        else if (!strchr("s%m", *c))
            (void)va_arg(values, long); /* any integer or pointer takes one word */
    }
}

#define PRINTS(name, parameters, call, written)                                                   \
    ENTRY(int, __wrap_##name, parameters, va_list values, again; va_start(values, format);        \
          va_copy(again, values); threads_end_poll();                                             \
          note_texts(__builtin_return_address(0), #name, format, again); const int result = call; \
          va_end(again); va_end(values); written; return result)
PRINTS(printf, (const char *format, ...), vprintf(format, values), )
PRINTS(fprintf, (FILE * file, const char *format, ...), vfprintf(file, format, values), )
PRINTS(sprintf, (char *to, const char *format, ...), vsprintf(to, format, values),
       WRITES(to, result < 0 ? 0 : TEXT(to)))
PRINTS(snprintf, (char *to, size_t n, const char *format, ...), vsnprintf(to, n, format, values),
       WRITES(to, result < 0 || !n ? 0 : TEXT(to)))

/* Memory that an operation still uses is not given back, so that the job lives to report it. */
#define IS_IN_USE(what) NOTE_AS(what, memory, malloc_usable_size(memory), ACCESS_FREE)
ENTRY(void, __wrap_free, (void *memory), if (!IS_IN_USE("free")) free(memory))
ENTRY(void *, __wrap_realloc, (void *memory, size_t n), IS_IN_USE("realloc"); return realloc(memory, n))
/* These replace C++'s operators, with and without a size, unless the program does. */
#define DELETE(name) ENTRY(void, name, (void *memory), if (!IS_IN_USE("delete")) free(memory))
#define DELETES(name) DELETE(name) DELETE(name##m)
DELETES(_ZdlPv)
DELETES(_ZdaPv)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
