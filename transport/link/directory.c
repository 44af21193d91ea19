/* Keeps each word as its distance from the least of its column, lowest byte first. */
#include "transport/link/directory.h"

static uint64_t word_at(const struct directory_row *first, size_t offset, size_t column)
{
    return ((const struct directory_row *)((const char *)first + offset))->words[column];
}

void directory_make(struct directory *directory, const struct directory_row *first, size_t stride,
                    size_t count, size_t columns)
{
    for (size_t column = 0; column < columns; column++) {
        uint64_t least = first->words[column], most = least;
        for (size_t row = 1; row < count; row++) {
            const uint64_t word = word_at(first, row * stride, column);
            least = MIN(word, least);
            most = word > most ? word : most;
        }
        directory->least.words[column] = least;
        directory->widths[column] = (uint8_t)(most == least ? 0 : 8 - __builtin_clzll(most - least) / 8);
        directory->row_bytes += directory->widths[column];
    }
    uint8_t *next = directory->bytes = runtime_realloc(NULL, count, directory->row_bytes);
    for (size_t row = 0; row < count; row++)
        for (size_t column = 0; column < columns; column++)
            for (unsigned byte = 0; byte < directory->widths[column]; byte++)
                *next++ = (uint8_t)((word_at(first, row * stride, column) - directory->least.words[column]) >>
                                    8 * byte);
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
