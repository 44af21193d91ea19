/* Parses the texts that name processors. */
#include "tools/mpiexec/places.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool skip(const char **text, const char *any)
{
    bool found = **text && strchr(any, **text);
    *text += found;
    return found;
}

static bool read_number(const char **text, int *number)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return false;
    long value = strtol(*text, &end, 10);
    *text = end;
    *number = (int)value;
    return value < PLACES_ALL;
}

bool places_next(const char **rest, struct place_range *range)
{
    const char *text = *rest;
    if (!range->begun) {
        *range = (struct place_range){.begun = true, .excluded = skip(&text, "^"), .package = -1};
        range->physical = skip(&text, "pP");
    } else if (skip(&text, ";")) {
        range->package = -1;
    } else if (!skip(&text, ",")) {
        return false;
    }
    text += strspn(text, " ");
    if (!range->physical && text[strspn(text, "0123456789")] == ':' &&
        !(read_number(&text, &range->package) && skip(&text, ":")))
        return false;
    if (skip(&text, "*")) {
        range->first = 0;
        range->last = PLACES_ALL;
    } else if (!read_number(&text, &range->first)) {
        return false;
    } else if (!skip(&text, "-")) {
        range->last = range->first;
    } else if (!read_number(&text, &range->last) || range->last < range->first) {
        return false;
    }
    *rest = text + strspn(text, " ");
    return true;
}

bool places_valid(const char *place)
{
    const char *rest = place;
    for (struct place_range range = {0}; places_next(&rest, &range);)
        continue;
    return rest > place && !*rest;
}
