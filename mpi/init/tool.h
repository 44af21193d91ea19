/* What the calls of the tool information interface share. Their errors are returned, and reach no handler. */
#pragma once

#include "mpi/core/api.h"

/* Calls of MPI_T_init_thread that no MPI_T_finalize has matched. The progress lock guards all of MPI_T. */
extern int tool_starts;

#define TOOL(name, parameters, body)                             \
    API_AS(int, T_##name, parameters)                            \
    {                                                            \
        LOCK_THIS_BLOCK();                                       \
        return tool_starts ? (body) : MPI_T_ERR_NOT_INITIALIZED; \
    }

/* TOOL for a body that serves one call alone, and follows in braces. */
#define TOOL_BODY(name, parameters, arguments)       \
    static int body_of_##name parameters;            \
    TOOL(name, parameters, body_of_##name arguments) \
    static int body_of_##name parameters

/* A query fills in only what the caller has a place for. */
#define GIVE(place, value) ((place) ? (void)(*(place) = (value)) : (void)0)

struct tool_entry {
    const char *name, *meaning;
    int value; /* a threshold's value, a counter's class, or the size of a category */
};

struct tool_list {
    const struct tool_entry *entries;
    int count;
};

#define TOOL_LIST(entries) ((struct tool_list){entries, sizeof(entries) / sizeof *(entries)})

static inline int tool_give(int *place, int value)
{
    GIVE(place, value);
    return place ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int tool_find(struct tool_list list, const char *name, int *index);
int tool_describe(struct tool_list list, int index, char *name, int *name_len, char *desc, int *desc_len);
