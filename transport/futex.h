/* Sleeping on a word, which may be in memory that processes share. */
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include "transport/machine.h"

/* Returns at once unless the word has that value, and may return early. A time of 0 is no limit. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t nanoseconds)
{
    const struct timespec limit = {(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
    syscall(SYS_futex, word, FUTEX_WAIT, value, nanoseconds ? &limit : NULL, NULL, 0);
}

static inline void futex_wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
