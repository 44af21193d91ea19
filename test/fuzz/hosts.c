/* Fuzzes host files, host lists and Slurm's counts. No name that they accept may mean anything to a shell. */
#include "tools/mpiexec/hosts.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void check_and_free(struct host_list *list, char *complaint)
{
    for (int i = 0; i < list->count; i++) {
        const char *name = list->entries[i].name;
        if (!*name || *name == '-' || strpbrk(name, " \t\r\n!\"#$&'()*,;<=>?[\\]`{|}~") ||
            list->entries[i].slots < UNSTATED)
            abort();
    }
    hosts_free(list);
    free(complaint);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct host_list list = {0};
    int line;
    check_and_free(&list, hosts_parse_file(&list, (const char *)data, size, &line));

    char *text = strndup((const char *)data, size), *counts = text;
    char *complaint = hosts_parse_list(&list, strsep(&counts, "|"));
    check_and_free(&list, complaint || !counts ? complaint : hosts_parse_counts(&list, counts));
    free(text);
    return 0;
}
