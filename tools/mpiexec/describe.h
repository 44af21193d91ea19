/* Words for where ranks are. */
#ifndef MPIEXEC_DESCRIBE_H
#define MPIEXEC_DESCRIBE_H

#include "tools/mpiexec/needs.h"

/* Ranks that are described alike share a line. Starts as zeros. */
struct listing {
    struct listing_line {
        char *text;
        struct ranks ranks;
    } * lines;
    int count;
};

char *describe_wait(const struct fact *thread, const struct needs *needs);
/* Takes the text. */
void listing_add(struct listing *listing, int rank, char *text);
/* Appends a newline and a line for each, until the text has about that many bytes. Frees the listing. */
void listing_append(struct listing *listing, char **text, size_t most);

#endif
