/* A wait as one line, and many such lines as a list. */
#include "tools/mpiexec/describe.h"

#include "tools/mpiexec/support.h"

#include <stdlib.h>
#include <string.h>

enum { NEEDS_NAMED = 4 };

char *describe_wait(const struct fact *thread, const struct needs *needs)
{
    const struct fact *at = fact_next(thread, FACT_at);
    char *text = text_format("%s at %s", thread->text, at ? at->text : "?");
    for (int i = 0; i < needs->count && i < NEEDS_NAMED; i++)
        if (needs->items[i].words || needs->count > 1)
            text_append(&text, "%s%s", i ? ", or for " : " waits for ",
                        needs->items[i].words ? needs->items[i].words : "a request");
    if (needs->count > NEEDS_NAMED)
        text_append(&text, ", or for one of %d more", needs->count - NEEDS_NAMED);
    return text;
}

void listing_add(struct listing *listing, int rank, char *text)
{
    int index = 0;
    while (index < listing->count && strcmp(listing->lines[index].text, text) != 0)
        index++;
    if (index == listing->count) {
        listing->lines = grow(listing->lines, listing->count, sizeof *listing->lines);
        listing->lines[listing->count++].text = text;
    } else {
        free(text);
    }
    ranks_add(&listing->lines[index].ranks, rank);
}

void listing_append(struct listing *listing, char **text, size_t most)
{
    int left_out = 0;
    for (int i = 0; i < listing->count; i++) {
        struct listing_line *line = &listing->lines[i];
        char *who = ranks_words(&line->ranks);
        if (strlen(*text) + strlen(line->text) < most)
            text_append(text, "\n  %s: %s", who, line->text);
        else
            left_out += line->ranks.count;
        free(who);
        free(line->text);
        free(line->ranks.items);
    }
    if (left_out)
        text_append(text, "\n  and %d more", left_out);
    free(listing->lines);
}
