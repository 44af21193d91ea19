/* What the links need of MPI: its types of element, its loops over them, and the answers to origins. */
#include "mpi/rma/rma.h"

#include "mpi/datatype/cursor.h"
#include "mpi/datatype/reduce.h"
#include "mpi/rma/sync.h"

enum { LARGEST_PAIR = 32 };
_Static_assert((int)DATATYPE_PREDEFINED == (int)LINK_TYPES, "a predefined datatype's index is its link type");

static reduce_kernel *kernel_for(const struct link_work *work, const struct datatype *basic)
{
    return reduce_kernel_for((MPI_Op)((uintptr_t)MPI_OP_NULL + work->action), basic);
}

/* One element of a pair type with padding: laid out in memory, and packed in the operand and the result. A
 * block has several only where a resized type has left the padding out. */
static void update_pair(const struct link_work *work, const struct datatype *basic, char *memory,
                        size_t offset)
{
    struct datatype_cursor cursor;
    _Alignas(max_align_t) char operand[LARGEST_PAIR];
    if (work->result) {
        cursor_start(&cursor, basic, 1);
        cursor_pack(&cursor, memory, work->result + offset, basic->size);
    }
    if (work->action == LINK_NO_OP)
        return;
    cursor_start(&cursor, basic, 1);
    cursor_unpack(&cursor, work->action == LINK_REPLACE ? memory : operand, work->operand + offset,
                  basic->size);
    if (work->action != LINK_REPLACE)
        kernel_for(work, basic)(memory, operand, 1);
}

/* The action says which of the work's buffers it has, and the analyser cannot see that. */
// NOLINTBEGIN(clang-analyzer-core.NonNullParamChecker)
static void update_blocks(const struct link_work *work, const struct datatype *basic,
                          const struct link_run *run)
{
    const size_t bytes = run->length, elements = bytes / basic->size;
    reduce_kernel *kernel = work->action < LINK_REPLACE ? kernel_for(work, basic) : NULL;
    for (size_t block = 0, done = 0; block < run->count; block++, done += bytes) {
        char *memory = datatype_address(NULL, (MPI_Aint)run->address + (MPI_Aint)block * run->stride);
        if (UNLIKELY(!basic->dense)) {
            for (size_t offset = 0; offset < bytes; offset += basic->size)
                update_pair(work, basic, memory + offset, done + offset);
        } else if (UNLIKELY(work->action == LINK_COMPARE_SWAP)) {
            char old[LARGEST_PAIR];
            memcpy(old, memory, bytes);
            if (memcmp(old, work->compare, bytes) == 0)
                memcpy(memory, work->operand, bytes);
            memcpy(work->result, old, bytes);
        } else {
            if (work->result)
                node_copy(work->result + done, memory, bytes);
            if (kernel)
                kernel(memory, work->operand + done, elements);
            else if (work->action == LINK_REPLACE)
                node_copy(memory, work->operand + done, bytes);
        }
    }
}
// NOLINTEND(clang-analyzer-core.NonNullParamChecker)

static void apply(const struct link_work *work, const struct link_run *run)
{
    const struct datatype_run blocks = {(MPI_Aint)run->address, run->stride, run->length, run->count};
    if (work->action == LINK_PUT)
        run_scatter(&blocks, NULL, work->operand);
    else if (work->action == LINK_GET)
        run_gather(&blocks, NULL, work->result);
    else
        update_blocks(work, datatype_of_predefined(work->type), run);
}

static bool take_call(struct link_set *set, int origin, uint64_t kind)
{
    return kind == CALL_FENCE ? fence_take_arrival(window_of(set), origin)
                              : grant_by_proxy(window_of(set), origin, (enum rma_call_kind)kind);
}

static struct link *find_link(struct link_set *set, int rank)
{
    return window_link(window_of(set), rank);
}

void rma_start(void)
{
    for (size_t index = 0; index < DATATYPE_PREDEFINED; index++) {
        const struct datatype *basic = datatype_of_predefined(index);
        if (basic)
            link_types[index] = (struct link_type){
                (uint8_t)basic->size,
                (uint8_t)(basic->element <= ELEMENT_DOUBLE ? (int)basic->element : FABRIC_TYPES)};
    }
    link_start(apply, take_call, find_link);
}

void rma_prepare_for_threads(void)
{
    lock_take_put_off(NULL);
    grant_await_earlier();
}

void rma_review_short_paths(void)
{
    for (int slot = HANDLE_FIRST_USER_SLOT; slot <= (int)handle_mask; slot++) {
        struct window *win = handle_lookup(handle_from_int(slot), HANDLE_WIN);
        if (win)
            window_review_short_paths(win);
    }
}
