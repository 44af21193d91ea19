/* The hints of a file. */
#pragma once

#include "mpi/io/file.h"

/* file_perm, or -1. */
int hints_permissions(const struct info *info);
/* Fills in what this rank would have the hints be. The ranks then agree on the largest, and take those. */
void hints_propose(const struct file *file, const struct info *info, int64_t proposal[FILE_HINTS]);
void hints_take(struct file *file, const int64_t agreed[FILE_HINTS]);
