#include "tools/explore/operation.h"

#include <stdlib.h>

#include "tools/explore/memory.h"
#include "tools/explore/options.h"

/* Whole elements of an operation, by their positions in its packed form. */
struct piece {
    struct operation *operation;
    unsigned serial;
    size_t first, size;
    uint64_t low, high; /* of its bytes at the target */
    int landed, shown;  /* events */
    char *hidden;       /* what a fetching update has made of those bytes, while it has not shown it */
    struct piece *next_hidden;
};

struct operation {
    struct win *win;
    int origin, target, issued;
    enum link_action action;
    const struct datatype *basic;
    int access, follows, counter; /* the counter is -1 unless it notifies */
    bool fetches;
    uint64_t ticket;
    size_t bytes;
    struct layout *sides[SIDES];
    const void *compare;
    char *operand, *expected; /* once they have been read */

    /* Its epoch: at most one of these is set. */
    const struct lock *lock;
    unsigned fence, start;

    size_t piece_count;
    struct piece *pieces; /* and then its notification, if it has one */
    struct operation *next;
};

static struct operation *operations; /* the oldest first */
static struct piece *hidden;         /* in the order in which they landed */
static unsigned pieces_made[MOST_RANKS];
static bool faults[MOST_RANKS];

void operations_clear(void)
{
    operations = NULL;
    hidden = NULL;
    memset(pieces_made, 0, sizeof pieces_made);
    memset(faults, 0, sizeof faults);
}

/* A walk over the blocks that hold one side of a piece. */
struct walk {
    const struct layout *layout;
    size_t skip, left; /* bytes of the layout that are behind it, and of the piece that are ahead */
    size_t position;   /* of the block in the piece */
    struct block block;
};

static struct walk walk_over(const struct operation *operation, int side, size_t first, size_t size)
{
    const int rank = side == SIDE_TARGET ? operation->target : operation->origin;
    return (struct walk){operation->sides[side], first, size, 0, {rank, operation->win, 0, 0}};
}

static bool walk_on(struct walk *walk)
{
    walk->position += walk->block.size;
    for (; walk->layout && walk->left; walk->layout = walk->layout->next) {
        const struct datatype_run *run = &walk->layout->run;
        if (walk->skip >= run->length * run->count) {
            walk->skip -= run->length * run->count;
            continue;
        }
        const size_t within = walk->skip % run->length, rest = run->length - within;
        walk->block.address =
            (uint64_t)(run->offset + (MPI_Aint)(walk->skip / run->length) * run->stride) + within;
        walk->block.size = rest < walk->left ? rest : walk->left;
        walk->skip += walk->block.size;
        walk->left -= walk->block.size;
        return true;
    }
    return false;
}

#define EACH_BLOCK(walk, piece, side)                                                           \
    for (struct walk walk = walk_over((piece)->operation, side, (piece)->first, (piece)->size); \
         walk_on(&walk);)

static size_t all_pieces(const struct operation *operation)
{
    return operation->piece_count + (operation->counter >= 0);
}

/* A long one has its first and its last element apart, since those are what programs poll. */
static void split(struct operation *operation)
{
    const size_t size = operation->basic->size, elements = operation->bytes / size;
    const size_t count = elements < (size_t)options.pieces ? elements : (size_t)options.pieces;
    operation->piece_count = count;
    operation->pieces = history_allocate(all_pieces(operation), sizeof *operation->pieces);
    for (size_t i = 0, first = 0; i < all_pieces(operation); i++) {
        const size_t end = i + 1 >= count   ? elements
                           : i + 2 == count ? elements - 1
                                            : 1 + i * (elements - 2) / (count - 2);
        struct piece *piece = &operation->pieces[i];
        *piece = (struct piece){.operation = operation,
                                .serial = pieces_made[operation->origin]++,
                                .first = first * size,
                                .size = (end - first) * size,
                                .low = UINT64_MAX};
        first = end;
        EACH_BLOCK(walk, piece, SIDE_TARGET)
        {
            const uint64_t low = walk.block.address, high = low + walk.block.size;
            piece->low = low < piece->low ? low : piece->low;
            piece->high = high > piece->high ? high : piece->high;
        }
    }
}

static void join_epoch(struct operation *operation)
{
    struct win *win = operation->win;
    const int origin = operation->origin, target = operation->target;
    if (win->sides[origin].access == ACCESS_BY_LOCK_ALL && !lock_in_use(win, origin, target))
        lock_ask(win, origin, target, false);
    if (win->sides[origin].access == ACCESS_BY_FENCE)
        operation->fence = window_count(win, SYNC_FENCE, origin, origin);
    else if (win->sides[origin].access == ACCESS_BY_START)
        operation->start = window_count(win, SYNC_START, origin, target);
    else
        operation->lock = lock_in_use(win, origin, target);
}

void operation_note(int rank, const struct note *note)
{
    const struct rma_op *op = &note->op;
    struct operation *operation = history_allocate(1, sizeof *operation), **end = &operations;
    *operation = (struct operation){.win = window_at(rank, note->object),
                                    .origin = rank,
                                    .target = note->peer,
                                    .issued = history_length(),
                                    .action = op->action,
                                    .basic = note->basic,
                                    .access = weak_accesses_of(op),
                                    .follows = (int)note->values[1],
                                    .counter = op->notifies ? op->counter : -1,
                                    .fetches = op->result.type,
                                    .ticket = note->values[0],
                                    .bytes = op->bytes,
                                    .compare = op->compare};
    memcpy((void *)operation->sides, (void *)note->sides, sizeof note->sides);
    split(operation);
    join_epoch(operation);
    while (*end)
        end = &(*end)->next;
    *end = operation;
}

/* As late as it may be read. */
static void read_operand(struct operation *operation)
{
    if (operation->operand)
        return;
    operation->operand = history_allocate(operation->bytes, 1);
    for (struct walk walk = walk_over(operation, SIDE_ORIGIN, 0, operation->bytes); walk_on(&walk);)
        faults[operation->origin] |= !rank_read(operation->origin, walk.block.address,
                                                operation->operand + walk.position, walk.block.size);
    if (operation->action == LINK_COMPARE_SWAP) {
        operation->expected = history_allocate(operation->bytes, 1);
        rank_read(operation->origin, (uintptr_t)operation->compare, operation->expected, operation->bytes);
    }
}

static bool overlap(const struct piece *a, const struct piece *b)
{
    return a->operation->target == b->operation->target && a->operation->win == b->operation->win &&
           a->low < b->high && b->low < a->high;
}

static bool after_earlier_updates(const struct piece *piece)
{
    const struct operation *later = piece->operation;
    for (const struct operation *earlier = operations; later->follows && earlier != later;
         earlier = earlier->next)
        for (size_t i = 0;
             earlier->origin == later->origin && earlier->access & later->follows && i < earlier->piece_count;
             i++)
            if (overlap(&earlier->pieces[i], piece) && !after(earlier->pieces[i].landed))
                return false;
    return true;
}

static bool after_pieces(const struct operation *operation, size_t count, bool shown)
{
    for (size_t i = 0; i < count; i++)
        if (!after(shown ? operation->pieces[i].shown : operation->pieces[i].landed))
            return false;
    return true;
}

static bool may_land(const struct piece *piece)
{
    const struct operation *operation = piece->operation;
    const int origin = operation->origin, target = operation->target;
    return after(operation->issued) && (!operation->lock || after(operation->lock->granted)) &&
           after_mark(operation->win, SYNC_FENCE, target, target, operation->fence) &&
           after_mark(operation->win, SYNC_POST, target, origin, operation->start) &&
           (piece->size ? after_earlier_updates(piece)
                        : after_pieces(operation, operation->piece_count, true));
}

static void write_target(const struct piece *piece, const char *bytes)
{
    EACH_BLOCK(walk, piece, SIDE_TARGET)
    memory_write(walk.block, bytes + walk.position);
}

static void touch_target(const struct piece *piece, uint64_t does, uint64_t minds)
{
    EACH_BLOCK(walk, piece, SIDE_TARGET)
    memory_touch(walk.block, does, minds);
}

/* Shows the hidden updates of those bytes, up to the piece itself if it is one. */
static void reveal(const struct piece *piece)
{
    for (struct piece **link = &hidden, *other = NULL; *link && other != piece;) {
        other = *link;
        if (!overlap(other, piece)) {
            link = &other->next_hidden;
            continue;
        }
        write_target(other, other->hidden);
        other->hidden = NULL;
        *link = other->next_hidden;
    }
}

static void see_hidden(const struct piece *other, struct block block, char *bytes)
{
    EACH_BLOCK(walk, other, SIDE_TARGET)
    {
        const uint64_t low = walk.block.address > block.address ? walk.block.address : block.address;
        const uint64_t end = walk.block.address + walk.block.size;
        const uint64_t high = end < block.address + block.size ? end : block.address + block.size;
        if (low < high)
            memcpy(bytes + (low - block.address), other->hidden + walk.position + (low - walk.block.address),
                   high - low);
    }
}

static bool read_target(const struct piece *piece, char *bytes)
{
    EACH_BLOCK(walk, piece, SIDE_TARGET)
    {
        if (!memory_read(walk.block, bytes + walk.position))
            return false;
        for (const struct piece *other = hidden; piece->operation->access && other;
             other = other->next_hidden)
            if (overlap(other, piece))
                see_hidden(other, walk.block, bytes + walk.position);
    }
    return true;
}

/* The library's loops want the elements as they lie in memory, where a pair may have padding. */
static void update(const struct piece *piece, const char *old, char *new)
{
    const struct operation *operation = piece->operation;
    const struct datatype *basic = operation->basic, *byte = datatype_named(MPI_BYTE);
    const size_t count = piece->size / basic->size;
    char *elements = history_allocate(count, (size_t)basic->extent);
    datatype_copy(elements, count, basic, old, piece->size, byte);
    link_apply(&(struct link_work){.action = (uint8_t)operation->action,
                                   .type = (uint8_t)((uintptr_t)basic->handle - DATATYPE_FIRST),
                                   .operand = operation->operand + piece->first,
                                   .compare = operation->expected,
                                   .result = new},
               &(struct link_run){(uintptr_t)elements, basic->extent, basic->size, count});
    datatype_copy(new, piece->size, byte, elements, count, basic);
}

/* Such updates give the same result in any order. */
static bool commutes(const struct operation *operation)
{
    return operation->action < LINK_REPLACE && !operation->fetches &&
           operation->basic->element <= ELEMENT_UINT64;
}

static void hide(struct piece *piece, char *bytes)
{
    struct piece **end = &hidden;
    while (*end)
        end = &(*end)->next_hidden;
    *end = piece;
    piece->hidden = bytes;
    piece->shown = 0;
}

static void move_data(struct piece *piece)
{
    struct operation *operation = piece->operation;
    const enum link_action action = operation->action;
    char *old = history_allocate(piece->size, 2), *new = old + piece->size;
    read_operand(operation);
    if (!operation->fetches)
        reveal(piece);
    if (!read_target(piece, old)) {
        faults[operation->origin] = true;
        return;
    }
    EACH_BLOCK(walk, piece, SIDE_RESULT)
    faults[operation->origin] |=
        !rank_write(operation->origin, walk.block.address, old + walk.position, walk.block.size);
    if (link_is_update(action))
        update(piece, old, new);
    else
        memcpy(new, action == LINK_PUT ? operation->operand + piece->first : old, piece->size);

    const uint64_t minds = action == LINK_GET   ? ~CHANGE_HIDDEN
                           : action == LINK_PUT ? ANY_CHANGE
                                                : ~CHANGE_SHOWN;
    const bool changes = memcmp(old, new, piece->size) != 0;
    if (commutes(operation))
        touch_target(piece, CHANGE_BY(action), minds & ~CHANGE_BY(action));
    else
        touch_target(piece, !changes ? 0 : operation->fetches ? CHANGE_HIDDEN : CHANGE_BY(action), minds);
    if (!changes)
        return;
    history_fruitful();
    if (operation->fetches)
        hide(piece, new);
    else
        write_target(piece, new);
}

static void notify(const struct operation *operation)
{
    uint64_t total = 0;
    const struct block counter = {operation->target, operation->win,
                                  memory_counter(operation->win, operation->target, operation->counter),
                                  sizeof total};
    memory_read(counter, (char *)&total);
    total++;
    memory_write(counter, (char *)&total);
    memory_touch(counter, CHANGE_BY(LINK_SUM), ~CHANGE_BY(LINK_SUM));
    history_fruitful();
}

static void land(void *subject)
{
    struct piece *piece = subject;
    history_because(may_land(piece));
    piece->landed = piece->shown = history_length();
    if (piece->operation->start)
        history_change(exposure_of(piece->operation->win, piece->operation->target));
    if (piece->size)
        move_data(piece);
    else
        notify(piece->operation);
}

static void show(void *subject)
{
    struct piece *piece = subject;
    history_because(after(piece->landed));
    piece->shown = history_length();
    if (piece->hidden)
        reveal(piece);
    touch_target(piece, CHANGE_SHOWN, 0);
    history_fruitful();
}

void operations_offer(struct actions *actions)
{
    for (const struct operation *operation = operations; operation; operation = operation->next) {
        for (size_t i = 0; i < all_pieces(operation); i++) {
            struct piece *piece = &operation->pieces[i];
            if (!piece->shown && (piece->landed || may_land(piece)))
                actions_add(actions, (struct action){name_of(piece->landed ? ACTION_SHOW : ACTION_LAND,
                                                             operation->origin, 0, piece->serial),
                                                     operation->origin, ACTION_READY,
                                                     piece->landed ? show : land, piece, false});
        }
    }
}

static bool is_chosen(const struct operation *operation, const struct choice *choice)
{
    return (choice->win ? operation->win == choice->win : operation->ticket == choice->ticket) &&
           (choice->origin == ALL_RANKS || operation->origin == choice->origin) &&
           (choice->target == ALL_RANKS || operation->target == choice->target) &&
           (!choice->before_fence || (operation->fence && operation->fence < choice->before_fence)) &&
           (!choice->until_start || (operation->start && operation->start <= choice->until_start));
}

bool after_operations(struct choice choice, bool remotely)
{
    for (const struct operation *operation = operations; operation; operation = operation->next) {
        const size_t count = remotely             ? all_pieces(operation)
                             : operation->fetches ? operation->piece_count
                                                  : 0;
        if (is_chosen(operation, &choice) && !after_pieces(operation, count, remotely))
            return false;
    }
    return true;
}

/* Only a passive epoch's can be forgotten: the target's calls ask about the others. */
void operations_complete(struct choice choice, bool remotely)
{
    for (struct operation **link = &operations, *operation; (operation = *link);) {
        const bool chosen = is_chosen(operation, &choice);
        if (chosen)
            read_operand(operation);
        if (chosen && remotely && !operation->fence && !operation->start)
            *link = operation->next;
        else
            link = &operation->next;
    }
}

bool operations_take_fault(int rank)
{
    const bool fault = faults[rank];
    faults[rank] = false;
    return fault;
}
