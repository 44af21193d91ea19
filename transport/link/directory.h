/* A table of rows of words, in which each column takes only the bytes that its spread needs. What ranks tell
 * each other about a window is much alike, so a row shrinks to a fraction. It never changes once made. */
#pragma once

#include "transport/machine.h"

enum { DIRECTORY_COLUMNS = 8 };

struct directory_row {
    uint64_t words[DIRECTORY_COLUMNS];
};

struct directory {
    struct directory_row least;
    uint8_t widths[DIRECTORY_COLUMNS];
    size_t row_bytes;
    uint8_t *bytes; /* for its owner to free */
};

/* The rows lie that many bytes apart. Only their first columns are kept; the others read as 0. The directory
 * starts as zeros. */
void directory_make(struct directory *directory, const struct directory_row *first, size_t stride,
                    size_t count, size_t columns);
struct directory_row directory_read(const struct directory *directory, size_t index);
