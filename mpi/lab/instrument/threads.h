/* What the files of liboriel_check share, and what its hooks tell threads.c. */
#pragma once

#include <stdint.h>

#include "mpi/lab/instrument/private.h"

/* Before and after anything by which threads may signal each other: an atomic or a volatile access. */
void threads_release(void);
void threads_acquire(void);
/* A volatile load's hook comes before the load, so the acquire must wait for the thread's next hook. */
void threads_poll(void);
void threads_end_poll(void);

#define NOTE_AS(what, address, size, kind) \
    (threads_end_poll(),                   \
     oriel_private_access(__builtin_return_address(0), what, (const void *)(address), size, kind))

#define ENTRY(type, name, parameters, ...) \
    EXPORTED type name parameters;         \
    type name parameters                   \
    {                                      \
        __VA_ARGS__;                       \
    }

/* Every argument of a function that is passed on is an integer or a pointer, so one signature serves all. */
typedef uintptr_t word;
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k
typedef word passed_function(PARAMETERS);
#define PASS_ON(name, function, before, after)                             \
    ENTRY(word, name, (PARAMETERS), static passed_function *_Atomic real;  \
          if (!real) real = (passed_function *)(void *)(function); before; \
          const word result = real(a, b, c, d, e, f, g, h, i, j, k); after; return result)

void threads_enter_function(void);
void threads_leave_function(void);
