/* Keeps each word as its distance from the least of its column, lowest byte first. */
#include "transport/link/directory.h"

#include <stdlib.h>

#include "runtime/runtime.h"

void directory_make(struct directory *directory, const struct directory_row *rows, size_t count)
{
    *directory = (struct directory){0};
    for (size_t column = 0; column < DIRECTORY_COLUMNS; column++) {
        uint64_t least = UINT64_MAX, most = 0;
        for (const struct directory_row *row = rows; row < rows + count; row++) {
            least = row->words[column] < least ? row->words[column] : least;
            most = row->words[column] > most ? row->words[column] : most;
        }
        directory->least.words[column] = least;
        for (uint64_t spread = most - least; spread; spread >>= 8)
            directory->widths[column]++;
        directory->row_bytes += directory->widths[column];
    }
    uint8_t *next = directory->bytes = runtime_realloc(NULL, count * directory->row_bytes + 1, 1);
    for (const struct directory_row *row = rows; row < rows + count; row++)
        for (size_t column = 0; column < DIRECTORY_COLUMNS; column++)
            for (unsigned byte = 0; byte < directory->widths[column]; byte++)
                *next++ = (uint8_t)((row->words[column] - directory->least.words[column]) >> 8 * byte);
}

struct directory_row directory_read(const struct directory *directory, size_t index)
{
    struct directory_row row = directory->least;
    const uint8_t *next = directory->bytes + index * directory->row_bytes;
    for (size_t column = 0; column < DIRECTORY_COLUMNS; column++)
        for (unsigned byte = 0; byte < directory->widths[column]; byte++)
            row.words[column] += (uint64_t)*next++ << 8 * byte;
    return row;
}

void directory_free(struct directory *directory)
{
    free(directory->bytes);
}
