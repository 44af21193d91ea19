/* Does a piece's work in place, a bounded part at a time. */
#include "transport/link/mapped.h"

THREAD_LOCAL bool link_has_stored;

static void apply(struct link *link, const struct link_work *work, const struct link_run *run)
{
    struct link_control *control = (struct link_control *)link->card.control.mapped;
    if (link_is_update(work->action))
        gate_update(&control->gate, &link->set->neighbours, work, run);
    else
        link_apply(work, run);
    link_note_store();
}

static OUT_OF_LINE void apply_staged(struct link *link, const struct link_piece *piece,
                                     const struct link_run *run)
{
    _Alignas(CACHE_LINE) char operand[STAGED_BYTES], result[STAGED_BYTES];
    struct link_work work = piece->work;
    if (piece->sends && !work.operand) {
        piece_read(piece, operand, run_bytes(run));
        work.operand = operand;
    }
    if (piece->fetches && !work.result)
        work.result = result;
    apply(link, &work, run);
    if (work.result == result)
        piece_write(piece, result, run_bytes(run));
}

size_t link_carry_mapped(struct link *link, const struct link_piece *piece, char *place)
{
    const bool contiguous = piece_is_contiguous(piece);
    struct link_run run = piece_prefix(piece, contiguous ? GATE_HELD_BYTES : STAGED_BYTES);
    run.address = (uintptr_t)place;
    if (contiguous)
        apply(link, &piece->work, &run);
    else
        apply_staged(link, piece, &run);
    return run_bytes(&run);
}

size_t mapped_carry(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    return link_carry_mapped(link, piece, region_local(region, piece->run.address));
}
