/* MPI_Dims_create: the factors with the least distance between the largest and the smallest; among those,
 * the ones whose smallest is largest, then whose second smallest is, and so on. */

#include "mpi/core/error.h"

/* No int has more factors above 1, or more divisors. */
enum { MOST_FACTORS = 31, MOST_DIVISORS = 1600 };

struct search {
    int divisors[MOST_DIVISORS], divisor_count;
    int count, factors[MOST_FACTORS], best[MOST_FACTORS], best_spread;
};

/* Exact up to INT_MAX, and above it for any larger power. */
static int64_t power(int64_t base, int exponent)
{
    int64_t result = 1;
    while (exponent-- > 0 && result <= INT_MAX)
        result *= base;
    return result;
}

static bool beats_best(const struct search *search)
{
    int i = search->count - 1;
    const int spread = search->factors[0] - search->factors[i];
    if (spread != search->best_spread)
        return spread < search->best_spread;
    while (i > 0 && search->factors[i] == search->best[i])
        i--;
    return search->factors[i] > search->best[i];
}

/* Tries the factors from that position on, none above the one before. Recurses at most MOST_FACTORS deep. */
static void search_from(struct search *search, int position, int rest) // NOLINT(misc-no-recursion)
{
    int *factors = search->factors;
    const int left = search->count - position;
    if (left == 0) {
        if (beats_best(search)) {
            search->best_spread = factors[0] - factors[position - 1];
            memcpy(search->best, factors, sizeof search->best);
        }
        return;
    }
    for (int i = 0; i < search->divisor_count; i++) {
        const int factor = factors[position] = search->divisors[i];
        if (position > 0 && factor > factors[position - 1])
            return;
        if (rest % factor != 0 || power(factor, left) < rest)
            continue;
        const int least_useful = factors[0] - search->best_spread;
        if (least_useful > 1 && power(least_useful, left - 1) > rest / factor)
            return;
        search_from(search, position + 1, rest / factor);
    }
}

static void list_divisors(struct search *search, int number)
{
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count; i-- > 0;)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = number / search->divisors[i];
}

API_BODY(Dims_create, ON_SELF, (int nnodes, int ndims, int dims[]), (nnodes, ndims, dims))
{
    if (nnodes < 1)
        return error_set(MPI_ERR_ARG, "the number of nodes is %d", nnodes);
    if (ndims < 0)
        return error_set(MPI_ERR_DIMS, "the number of dimensions is %d", ndims);
    REQUIRE_LIST(dims, ndims);
    struct search search = {.best_spread = INT_MAX};
    int rest = nnodes;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0 || (dims[i] > 0 && rest % dims[i] != 0))
            return error_set(MPI_ERR_DIMS,
                             "no grid of %d has the extents given, %d in dimension %d among them", nnodes,
                             dims[i], i);
        if (dims[i] > 0)
            rest /= dims[i];
        else if (search.count < MOST_FACTORS)
            search.count++;
    }
    if (search.count == 0)
        return rest == 1
                   ? MPI_SUCCESS
                   : error_set(MPI_ERR_DIMS, "the extents give %d nodes, not %d", nnodes / rest, nnodes);

    list_divisors(&search, rest);
    search_from(&search, 0, rest);
    for (int i = 0, next = 0; i < ndims; i++)
        if (dims[i] == 0)
            dims[i] = next < search.count ? search.best[next++] : 1;
    return MPI_SUCCESS;
}
