/* Whether this process has a launcher, and which. For runtime/ alone. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

extern struct runtime_connection {
    _Atomic pid_t pid; /* 0 without a connection; a forked child must not use its parent's */
    bool ours;
} runtime_connection;

static inline bool connected(void)
{
    return runtime_connection.pid == getpid();
}

static inline bool under_our_mpiexec(void)
{
    return connected() && runtime_connection.ours;
}
