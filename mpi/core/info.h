/* Info objects: ordered lists of keys and values. Wherever one is only read, NULL is an empty one. */
#pragma once

#include "mpi/core/error.h"

/* The value of the hint mpi_memory_alloc_kinds. */
#define INFO_MEMORY_KINDS "mpi,system"

struct info_entry {
    char *key, *value;
};

struct info {
    int count;
    struct info_entry *entries;
};

/* MPI_INFO_NULL gives NULL. The object stays the user's: copy what must outlive the call. */
int info_check(MPI_Info handle, const struct info **info);
#define REQUIRE_HINTS(handle) REQUIRE_OBJECT(const struct info, info_check, handle)

struct info *info_new(void);
struct info *info_dup(const struct info *info);
void info_free(struct info *info);
/* The user's handle, which owns the object from now on. */
MPI_Info info_new_handle(struct info *info);

/* NULL if the key is not set. */
const char *info_get(const struct info *info, const char *key);
/* Whether the value is that word, in any letter case and with any blanks around it. */
bool info_is(const struct info *info, const char *key, const char *word);
/* Anything but "true" or "false" gives the fallback. */
bool info_get_bool(const struct info *info, const char *key, bool fallback);
/* A decimal integer, with blanks around it; anything else gives the fallback. */
int64_t info_get_number(const struct info *info, const char *key, int64_t fallback);
void info_set(struct info *info, const char *key, const char *value);
void info_set_number(struct info *info, const char *key, int64_t value);

/* MPI_INFO_ENV's object, which mpi/init fills. */
extern struct info info_environment;

/* Copies as much of the text as fits in *size bytes, with its NUL, and sets *size to what all of it needs. */
int text_copy_out(const char *text, int *size, char *buffer);
