/* How one of weak mode's operations lands: in pieces, and if it fetches, with its update left for later.
 *
 * That update must stay atomic, so its origin keeps other updates out of the target until it has made it.
 * They all pass a gate for that: a control word that is odd while it is held. It is retired after so many
 * passages, which keeps a long run quick. */
#include "mpi/lab/weak/weak.h"

enum { GATE = WORD_TOOL - 1, GATE_RETIRED = 512 };

bool piece_take_gate(struct weak_window *weak, struct link *link)
{
    for (uint64_t *seen = &weak->gates_seen[link->rank], open;
         (open = *seen & ~UINT64_C(1)) < GATE_RETIRED;) {
        if ((*seen = weak_atomic(link, GATE, LINK_COMPARE_SWAP, open + 1, open)) == open)
            return true;
        progress_test();
    }
    return false;
}

void piece_leave_gate(struct weak_window *weak, struct link *link)
{
    link_complete(link, LINK_REMOTELY);
    weak->gates_seen[link->rank] = weak_atomic(link, GATE, LINK_SUM, 1, 0) + 1;
}

/* The first element, the last, and two halves of the rest. An odd step visits all four. */
int piece_issue(const struct rma_op *op, struct weak_site *site, uint64_t choice)
{
    const size_t size = op->target.type->basic ? op->target.type->basic->size : 1, count = op->bytes / size;
    const size_t ends[] = {0, 1, (count + 1) / 2, count - 1, count};
    if (count < 2 || op->notifies || !choice_is_due(site, TURN_SPLIT))
        return rma_issue(op, NULL);
    struct rma_op part = *op;
    for (uint64_t i = 0, at; i < 4; i++) {
        at = (choice >> 8 ^ (i * (choice >> 12 | 1))) % 4;
        if (ends[at] == ends[at + 1])
            continue;
        part.bytes = ends[at + 1] * size;
        TRY(rma_issue_from(&part, ends[at] * size));
        link_complete(&op->to->link, LINK_REMOTELY);
        choice_wait(choice, false);
    }
    return MPI_SUCCESS;
}
