/* Info objects: ordered lists of keys and values. Wherever one is only read, NULL is an empty one. */
#ifndef ORIEL_INFO_H
#define ORIEL_INFO_H

#include "mpi/core/error.h"

struct info_entry {
    char *key, *value;
};

struct info {
    int count;
    struct info_entry *entries;
};

/* MPI_INFO_NULL gives NULL. The object stays the user's: copy what must outlive the call. */
int info_check(MPI_Info handle, const struct info **info);

struct info *info_new(void);
struct info *info_dup(const struct info *info);
void info_free(struct info *info);
/* The user's handle, which owns the object from now on. */
MPI_Info info_new_handle(struct info *info);

/* NULL if the key is not set. */
const char *info_get(const struct info *info, const char *key);
/* "true" or "false", in any letter case and with blanks around it; anything else gives the fallback. */
bool info_get_bool(const struct info *info, const char *key, bool fallback);
/* A decimal integer, with blanks around it; anything else gives the fallback. */
int64_t info_get_number(const struct info *info, const char *key, int64_t fallback);
void info_set(struct info *info, const char *key, const char *value);
void info_set_number(struct info *info, const char *key, int64_t value);

#endif
