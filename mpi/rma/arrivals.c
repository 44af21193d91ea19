/* Keeps the words that no window has at present. */
#include "mpi/rma/arrivals.h"

/* The links lie a line away, so that taking a word need not wait for the line that others have watched. */
static struct spare {
    _Atomic uint64_t word;
    _Alignas(CACHE_LINE) struct spare *next;
    struct node_place place;
} * spares;

bool arrivals_lend(struct arrivals *arrivals, int ranks)
{
    if (!spares && (spares = node_memory_alloc(sizeof *spares, 1)))
        spares->place = node_memory_find(spares, sizeof *spares);
    if (!spares)
        return false;
    *arrivals = (struct arrivals){&spares->word, spares->place, true};
    spares = spares->next;
    const uint64_t over = *arrivals->word % (uint64_t)ranks;
    if (over)
        *arrivals->word += (uint64_t)ranks - over;
    return true;
}

bool arrivals_borrow(struct arrivals *arrivals, const struct node_place *place)
{
    *arrivals = (struct arrivals){node_memory_map(place), *place, false};
    return arrivals->word;
}

void arrivals_return(struct arrivals *arrivals)
{
    if (arrivals->lent) {
        struct spare *spare = (struct spare *)arrivals->word;
        spare->next = spares;
        spares = spare;
    } else if (arrivals->word) {
        node_memory_unmap(&arrivals->place);
    }
}
