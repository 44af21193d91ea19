/* Agrees on a provider. */
#include "transport/fabric/internal.h"

struct fi_info *fabric_choose(void)
{
    struct fi_info *all = fabric_query(), *best = NULL;
    for (struct fi_info *info = all; info; info = info->next)
        if (fabric_provider_rank(info) >= 0 &&
            (!best || fabric_provider_rank(info) < fabric_provider_rank(best)))
            best = info;
    if (!best)
        fabric_explain_no_provider();
    best = fabric_library.dupinfo(best);
    fabric_library.freeinfo(all);
    return best;
}
