/* Source lines from libdw. Its users load it, as `libdw`, so that a normal run does not pay for it. */
#pragma once

#include <dlfcn.h>
#include <elfutils/libdwfl.h>

#define LIBDW(function) ((__typeof__(&(function)))dlsym(libdw, #function))

/* libdw's own search for separate files may ask a server. */
static inline int libdw_find_nothing(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr start,
                                     const char *path, const char *link, GElf_Word sum, char **result)
{
    (void)module, (void)user, (void)name, (void)start, (void)path, (void)link, (void)sum, (void)result;
    return -1;
}

/* Gives the file, or NULL. It asks each unit, since Clang writes no index of their addresses. */
static inline const char *libdw_line(void *libdw, Dwfl_Module *module, Dwarf_Addr address, int *number)
{
    Dwarf_Addr bias;
    Dwarf_Line *line = NULL;
    for (Dwarf_Die *unit = NULL; module && !line && (unit = LIBDW(dwfl_module_nextcu)(module, unit, &bias));)
        line = LIBDW(dwarf_haspc)(unit, address - bias) > 0 ? LIBDW(dwarf_getsrc_die)(unit, address - bias)
                                                            : NULL;
    return line && !LIBDW(dwarf_lineno)(line, number) ? LIBDW(dwarf_linesrc)(line, NULL, NULL) : NULL;
}
