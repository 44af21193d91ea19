/* The start and the end of the floors below, which MPI_Init and any number of sessions share. */
#pragma once

#include "mpi/core/info.h"

enum library_user { USER_WORLD, USER_SESSION };

/* The first is collective over the job. */
void library_enter(enum library_user user, int thread_level);
void library_leave(void);
bool library_is_stopped(void);

/* NULL if that is no thread level. */
const char *thread_level_name(int level);

/* Fills MPI_INFO_ENV. argv may be NULL. */
void environment_describe(int argc, char *const *argv, int thread_level);
