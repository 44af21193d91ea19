/* The parts that the making of a window is put together from. */
#pragma once

#include "mpi/rma/window.h"

/* ---- gather.c: the exchange by which ranks make a window. */
/* Gives every rank's record, for the caller to free. If any rank has an error or is in another call, it fails
 * on all. */
int gather_addresses(const struct window *win, struct comm *comm, struct link_address *mine, int error,
                     struct link_address **all);

/* ---- properties.c: a window's hints. */
/* Keeps those that Oriel knows. */
void window_take_hints(struct window *win, const struct info *info);
/* The value in force, or NULL. */
const char *window_hint(const struct window *win, const char *key);

/* ---- Memory for windows: allocated (memory.c), in one block (shared.c), or attached (dynamic.c). */
/* What mpi_minimum_memory_alignment asks for. */
int memory_alignment(const struct info *info, size_t *alignment);
/* The error for a request that the heap has just refused. */
int memory_refuse(uint64_t size);
/* Sets the window's base. */
int memory_allocate_part(struct window *win, size_t alignment);
/* The same for MPI_Win_allocate_shared. Collective, also for a rank that brings an error of its own. It
 * returns an error that all ranks have, and leaves one that they have yet to agree on in own_error. */
int shared_allocate(struct window *win, struct comm *comm, size_t alignment, int *own_error);
/* Once no origin is left. */
void dynamic_detach_all(struct window *win);

/* The memory that RMA reaches in place of the program's: the same, unless a tool keeps a public copy. */
static inline void *memory_to_expose(struct window *win, void *base, size_t size)
{
    return UNLIKELY(hooks) && size ? hooks->memory_exposed(win, base, size) : base;
}
