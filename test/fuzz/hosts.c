/* Fuzzes host files, rank files, places, host lists and the batch systems' forms. No name that they accept
 * may mean anything to a shell. */
#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/places.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void check_place(const char *place)
{
    for (struct place_range range = {0}; places_next(&place, &range);)
        if (range.first < 0 || range.last < range.first || range.last > PLACES_ALL ||
            range.package >= PLACES_ALL)
            abort();
}

static void check_and_free(struct host_list *list, char *complaint)
{
    for (int i = 0; i < list->count; i++) {
        const char *name = list->entries[i].name;
        if (!*name || *name == '-' || strpbrk(name, " \t\r\n!\"#$&'()*,;<=>?[\\]`{|}~") ||
            list->entries[i].slots < UNSTATED)
            abort();
        if (list->entries[i].rank < 0 || (list->entries[i].place && !places_valid(list->entries[i].place)))
            abort();
    }
    hosts_free(list);
    free(complaint);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct host_list list = {0};
    int line;
    for (enum hosts_format format = HOSTS_PLAIN; format <= HOSTS_RANKS; format++)
        check_and_free(&list, hosts_parse_file(&list, format, (const char *)data, size, &line));

    char *text = strndup((const char *)data, size), *counts = text;
    check_and_free(&list, hosts_parse_pairs(&list, text));
    check_place(text);
    char *complaint = hosts_parse_list(&list, strsep(&counts, "|"));
    check_and_free(&list, complaint || !counts ? complaint : hosts_parse_counts(&list, counts));
    free(text);
    return 0;
}
