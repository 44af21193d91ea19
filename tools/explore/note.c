#include "tools/explore/note.h"

#include "tools/explore/history.h"
#include "tools/explore/rank.h"

static int source; /* the rank that is being read */
static bool failed;

static void read_from(const void *address, void *to, size_t size)
{
    if (failed || !rank_read(source, (uintptr_t)address, to, size)) {
        failed = true;
        memset(to, 0, size);
    }
}

#define READ(address, to) read_from(address, to, sizeof *(to))

static struct group *copy_group(const struct group *address)
{
    struct group *group = history_allocate(1, sizeof *group);
    READ(address, group);
    if (group->world) {
        int *world = history_allocate((size_t)group->size, sizeof *world);
        read_from(group->world, world, (size_t)group->size * sizeof *world);
        group->world = world;
    }
    return group;
}

static unsigned members_of(const struct group *group)
{
    unsigned members = 0;
    for (int i = 0; i < group->size; i++)
        members |= 1U << group_world_rank(group, i);
    return members;
}

static const struct datatype *copy_type(const struct datatype *address) // NOLINT(misc-no-recursion)
{
    struct datatype *type = history_allocate(1, sizeof *type);
    READ(address, type);
    if (failed || type->predefined)
        return datatype_named(failed ? MPI_BYTE : type->handle);
    struct datatype_piece *pieces = history_allocate(type->piece_count, sizeof *pieces);
    read_from(type->pieces, pieces, type->piece_count * sizeof *pieces);
    for (size_t i = 0; i < type->piece_count; i++)
        pieces[i].inner = pieces[i].inner ? copy_type(pieces[i].inner) : NULL;
    type->pieces = pieces;
    type->basic = type->basic ? copy_type(type->basic) : NULL;
    return type;
}

static struct layout *lay_out(const struct datatype *type, size_t count, uint64_t address)
{
    struct layout *first = NULL, **end = &first;
    struct datatype_cursor cursor;
    struct datatype_run run;
    for (cursor_start(&cursor, type, count); cursor_next(&cursor, SIZE_MAX, &run); end = &(*end)->next) {
        *end = history_allocate(1, sizeof **end);
        (*end)->run = run;
        (*end)->run.offset = (MPI_Aint)((uint64_t)run.offset + address);
    }
    return first;
}

/* The target is a rank of the window. */
static void read_window(struct note *note, const struct window *address, int target)
{
    struct window win;
    READ(address, &win);
    const struct group *group = copy_group(win.group);
    note->object = address;
    note->group = members_of(group);
    note->loads_expected = win.loads_expected;
    note->peer = target == ALL_RANKS ? ALL_RANKS : group_world_rank(group, target);
}

static void read_operation(struct note *note)
{
    const struct rma_op *op = &note->op;
    int target;
    READ(note->object, &note->op);
    READ(&op->to->link.rank, &target);
    read_window(note, op->win, target);
    if (op->origin.type)
        note->sides[SIDE_ORIGIN] =
            lay_out(copy_type(op->origin.type), op->origin.count, (uintptr_t)op->origin.address);
    if (op->result.type)
        note->sides[SIDE_RESULT] =
            lay_out(copy_type(op->result.type), op->result.count, (uintptr_t)op->result.address);
    const struct datatype *type = copy_type(op->target.type);
    note->sides[SIDE_TARGET] = lay_out(type, op->target.count, op->address);
    note->basic = type->basic ? type->basic : datatype_named(MPI_BYTE);
}

static void read_data(struct note *note)
{
    const struct p2p_transfer *send = &note->transfer;
    const struct datatype *type = send->type ? copy_type(send->type) : datatype_named(MPI_BYTE);
    char *next = note->data = history_allocate(send->capacity, 1);
    for (const struct layout *layout =
             send->capacity ? lay_out(type, send->capacity / type->size, (uintptr_t)send->buffer) : NULL;
         layout; layout = layout->next)
        for (size_t i = 0; i < layout->run.count; i++, next += layout->run.length)
            read_from(datatype_address(NULL, layout->run.offset + (MPI_Aint)i * layout->run.stride), next,
                      layout->run.length);
}

/* A name may end just before a page that is not there. */
static void read_name(struct note *note, const char *address)
{
    size_t size = sizeof note->call - 1;
    while (size && !rank_read(source, (uintptr_t)address, note->call, size))
        size--;
}

struct note *note_complete(int rank, const struct steer_note *given)
{
    struct note *note = history_allocate(1, sizeof *note);
    *note = (struct note){.kind = given->kind,
                          .object = given->object,
                          .stack = given->stack,
                          .same_call = !given->call.caller};
    memcpy(note->values, given->values, sizeof note->values);
    source = rank;
    failed = false;
    read_name(note, given->call.name);
    if (note->kind == NOTE_WINDOW) {
        read_window(note, note->object, ALL_RANKS);
    } else if (note->kind == NOTE_OPERATION) {
        read_operation(note);
    } else if (note->kind == NOTE_TRANSFER || note->kind == NOTE_WANTED) {
        READ(note->object, &note->transfer);
        if (note->kind == NOTE_TRANSFER && note->transfer.request.role == REQUEST_SENDS)
            read_data(note);
    } else if (note->kind == STOP_SYNC) {
        READ(note->object, &note->sync);
        read_window(note, note->sync.win, note->sync.rank);
        note->group = note->sync.group ? members_of(copy_group(note->sync.group)) : 0;
    }
    return failed ? NULL : note;
}
