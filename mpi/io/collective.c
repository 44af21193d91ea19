/* Collective buffering. Where the ranks' blocks are short and close together, the file is cut into chunks,
 * which the aggregators take in turn, one each in a round. Ranks put their data into the aggregators'
 * buffers, or get it from there, and meet once in a round. Rounds use the two halves of a buffer in turn, so
 * one's transfers overlap the other's system calls.
 *
 * A writer also puts a mark for each granule that it has filled, and an aggregator writes only what is
 * marked. Unlike a count of bytes, marks stay true where ranks overlap. Between accesses they are all 0. */
#include "mpi/io/collective.h"

#include "mpi/comm/construct.h"
#include "mpi/rma/window.h"

/* A buffer is two halves. Each has room for a chunk, and then for a mark for every 8 of its bytes. */
enum { BYTES_PER_MARK = 8, MARKS_PER_PUT = 2048 };
#define NOWHERE INT64_MAX

typedef bool step_function(struct collective *it);
static step_function begin_round, end_round;

static size_t half_size(size_t capacity)
{
    return capacity + capacity / BYTES_PER_MARK;
}

static int aggregator_count(const struct file *file)
{
    return (int)file->hints[HINT_AGGREGATORS];
}

static int aggregator_rank(const struct file *file, int aggregator)
{
    const struct window *win = file->win;
    if (win->set.spans_nodes && aggregator_count(file) <= win->node_count)
        return win->leaders[aggregator];
    return (int)((int64_t)aggregator * win->size / aggregator_count(file));
}

/* Which aggregator this rank is, or -1. */
static int own_aggregator(const struct file *file)
{
    int aggregator = aggregator_count(file) - 1;
    while (aggregator >= 0 && aggregator_rank(file, aggregator) != file->comm->rank)
        aggregator--;
    return aggregator;
}

/* Those that are nonblocking and first in their files, so a poll costs nothing for the ones behind. */
static TAILQ_HEAD(, collective) launched = TAILQ_HEAD_INITIALIZER(launched);
static bool advance_launched(void);
static struct progress_poller poller = {.poll = advance_launched};

static void give_turn(struct collective *it)
{
    if (!it || !it->finished)
        return;
    if (TAILQ_EMPTY(&launched))
        progress_add_poller(&poller);
    TAILQ_INSERT_TAIL(&launched, it, in_launched);
}

/* ---- Meetings */

static void met(void *argument, int error)
{
    comm_agreed(error);
    ((struct collective *)argument)->meeting = false;
}

/* The first fact is the fault. */
static bool meet(struct collective *it, int64_t *facts, size_t count, step_function *next)
{
    facts[FACT_FAULT] = file_sign(it->access.file, it->access.fault);
    it->step = next;
    it->meeting = true;
    it->subject = coll_iallreduce(it->access.file->comm, facts, count, MPI_INT64_T, MPI_MAX, met, it);
    return true;
}

static bool end(struct collective *it)
{
    it->access.fault = it->facts[FACT_FAULT];
    give_turn(TAILQ_NEXT(it, in_file));
    TAILQ_REMOVE(&it->access.file->collectives, it, in_file);
    it->step = NULL;
    return true;
}

static bool conclude(struct collective *it)
{
    return meet(it, it->facts, 1, end);
}

/* The ranks learn where the next round begins, and the least that any gives as the end of the file. */
static bool meet_in_round(struct collective *it, MPI_Offset file_end, step_function *next)
{
    const struct access *access = &it->access;
    it->facts[FACT_LOW] =
        it->round_end < access->end ? -view_offset(&access->file->view, it->round_end) : -NOWHERE;
    it->facts[FACT_HIGH] = -file_end;
    return meet(it, it->facts, FACT_HIGH + 1, next);
}

/* ---- A rank's transfers */

/* Offers the links the round's data or its marks, from *position on. Gives false if they took nothing. */
static bool carry(struct collective *it, size_t *position, bool marks)
{
    static const char ones[MARKS_PER_PUT] = {[0 ... MARKS_PER_PUT - 1] = 1};
    struct access *access = &it->access;
    const struct file *file = access->file;
    const MPI_Offset size = (MPI_Offset)it->chunk, chunk = view_offset(&file->view, *position) / size;
    const int aggregator = (int)(chunk % aggregator_count(file)),
              scale = marks ? __builtin_ctzl(it->granule) : 0;
    const size_t start = *position,
                 end = view_position(&file->view, (chunk + 1) * size, start, it->round_end);
    const uint64_t address = (uint64_t)file->buffer.addresses[1 + aggregator] +
                             it->half * half_size(file->buffer.capacity) +
                             (marks ? file->buffer.capacity : 0);
    struct link *link = window_link(file->win, aggregator_rank(file, aggregator));
    const bool writes = access->memory.writes;
    struct link_piece piece = {
        .work.action = writes ? LINK_PUT : LINK_GET, .sends = writes, .fetches = !writes};
    struct datatype_cursor place;
    struct datatype_run run;
    view_walk(&file->view, start, end, &place);
    for (size_t most; (most = smaller(end - *position, marks ? sizeof ones << scale : access->room));) {
        cursor_next(&place, most, &run);
        const MPI_Offset within = file->view.displacement + run.offset - chunk * size;
        piece.run = (struct link_run){address + (uint64_t)(within >> scale), run.stride >> scale,
                                      run.length >> scale, run.count};
        piece.work.operand = marks ? ones : writes ? access->at : NULL;
        piece.work.result = writes ? NULL : access->at;
        const size_t taken = link_carry(link, &piece) << scale;
        if (marks)
            *position += taken;
        else
            access_advance(access, taken);
        if (!taken)
            break;
        if (taken < run.length * run.count)
            cursor_seek(&place, *position);
    }
    return *position != start;
}

static bool move_data(struct collective *it)
{
    struct access *access = &it->access;
    if (access->room)
        return carry(it, &access->position, false);
    if (!link_test_all(&it->access.file->win->set))
        return false;
    access_turn(access);
    return true;
}

static bool has_data(const struct collective *it)
{
    return !it->access.fault && it->access.position < it->round_end;
}

/* ---- An aggregator's system calls */

/* The part of its chunk in this round that any rank may touch, and where that lies in the buffer. */
struct share {
    MPI_Offset offset;
    size_t size;
    char *data, *marks;
};

static struct share own_share(const struct collective *it)
{
    const struct file *file = it->access.file;
    const MPI_Offset size = (MPI_Offset)it->chunk, count = aggregator_count(file);
    if (!file->buffer.block)
        return (struct share){0};
    const MPI_Offset start =
        it->base + (own_aggregator(file) + count - it->base / size % count) % count * size;
    const MPI_Offset low = MAX(start, it->low), high = MIN(start + size, it->high);
    if (low >= high)
        return (struct share){0};
    char *half = file->buffer.block + it->half * half_size(file->buffer.capacity);
    return (struct share){low, (size_t)(high - low), half + (low - start),
                          half + file->buffer.capacity + (size_t)(low - start) / it->granule};
}

static bool write_marked(struct collective *it)
{
    const struct share share = own_share(it);
    const size_t count = share.size / it->granule;
    for (size_t next = 0; next < count;) {
        char *first = memchr(share.marks + next, 1, count - next);
        if (!first)
            break;
        const size_t start = (size_t)(first - share.marks), marks = strnlen(first, count - start);
        if (!it->access.fault)
            it->access.fault =
                storage_write(&it->access.file->storage, share.data + start * it->granule,
                              marks * it->granule, share.offset + (MPI_Offset)(start * it->granule));
        memset(first, 0, marks);
        next = start + marks;
    }
    return end_round(it);
}

/* ---- Rounds. A write transfers, meets and writes. A read reads, meets and transfers. */

static bool end_round(struct collective *it)
{
    const bool last =
        it->facts[FACT_FAULT] || it->facts[FACT_LOW] == -NOWHERE || it->facts[FACT_HIGH] != -NOWHERE;
    if (last && !it->access.memory.writes)
        access_turn(&it->access);
    it->half ^= 1;
    it->step = last ? conclude : begin_round;
    return true;
}

static bool put_round(struct collective *it)
{
    if (has_data(it))
        return move_data(it);
    if (!it->access.fault && it->marked < it->round_end)
        return carry(it, &it->marked, true);
    return link_test_all(&it->access.file->win->set) && meet_in_round(it, NOWHERE, write_marked);
}

static bool get_round(struct collective *it)
{
    const MPI_Offset file_end = -it->facts[FACT_HIGH];
    if (file_end != NOWHERE)
        it->round_end = view_position(&it->access.file->view, file_end, it->access.position, it->round_end);
    if (has_data(it) && !it->facts[FACT_FAULT])
        return move_data(it);
    return link_test_all(&it->access.file->win->set) && end_round(it);
}

static bool begin_round(struct collective *it)
{
    struct access *access = &it->access;
    it->low = -it->facts[FACT_LOW];
    it->base = it->low - it->low % (MPI_Offset)it->chunk;
    it->marked = access->position;
    const MPI_Offset limit = it->base + (MPI_Offset)it->chunk * aggregator_count(access->file);
    it->round_end = view_position(&access->file->view, limit, access->position, access->end);
    it->step = put_round;
    if (access->memory.writes)
        return true;
    const struct share share = own_share(it);
    size_t got = share.size;
    if (!access->fault)
        access->fault = storage_read(&access->file->storage, share.data, share.size, share.offset, &got);
    return meet_in_round(it, got < share.size ? share.offset + (MPI_Offset)got : NOWHERE, get_round);
}

/* ---- The buffer */

static bool check_buffers(struct collective *it)
{
    struct file_buffer *buffer = &it->access.file->buffer;
    it->facts[FACT_FAULT] = buffer->addresses[FACT_FAULT];
    if (it->facts[FACT_FAULT])
        buffer->capacity = 0;
    it->step = it->facts[FACT_FAULT] ? end : begin_round;
    return true;
}

/* A detach would wait, so blocks stay until the buffer is dropped. A small one comes from a pool, which
 * spares a file with little data the cost of fresh pages. */
static bool make_buffers(struct collective *it, size_t most)
{
    struct file *file = it->access.file;
    struct file_buffer *buffer = &file->buffer;
    const size_t count = 1 + (size_t)aggregator_count(file);
    const int own = own_aggregator(file);
    free(buffer->addresses);
    buffer->addresses = runtime_alloc(count, sizeof *buffer->addresses);
    buffer->capacity = it->chunk * BYTES_PER_MARK / smaller(it->granule, BYTES_PER_MARK) > FILE_SMALL_CHUNK
                           ? most
                           : smaller(most, FILE_SMALL_CHUNK);
    if (own >= 0) {
        const size_t size = 2 * half_size(buffer->capacity);
        buffer->block = node_memory_alloc(size, 1);
        buffer->addresses[1 + own] = (intptr_t)buffer->block;
        if (buffer->block)
            link_attach(&file->win->set, buffer->block, buffer->block, size);
        else
            it->access.fault = fault_of_class(MPI_ERR_NO_MEM);
    }
    return meet(it, buffer->addresses, count, check_buffers);
}

void collective_drop_buffer(struct file *file)
{
    for (const struct span *attachment; (attachment = span_any(&file->win->set.attachments));) {
        void *block = (void *)attachment->start;
        link_detach(&file->win->set, attachment);
        node_memory_free(block);
    }
    free(file->buffer.addresses);
    file->buffer = (struct file_buffer){0};
}

/* ---- The start */

static size_t power_of_two_in(size_t number)
{
    return (size_t)1 << (63 - __builtin_clzl(number));
}

/* Chunks are powers of two and lie at multiples of their size, so aggregators share no block of the file
 * system. */
static bool plan(struct collective *it)
{
    const struct file *file = it->access.file;
    const size_t most = power_of_two_in(larger((size_t)file->hints[HINT_BUFFER_SIZE] / 2, BYTES_PER_MARK));
    const size_t even_share =
        (size_t)(it->high + it->facts[FACT_LOW] - 1) / (size_t)aggregator_count(file) + 1;
    const size_t granule = it->access.memory.writes ? (size_t)-it->facts[FACT_GRANULE] : BYTES_PER_MARK;
    const size_t marked_bytes = smaller(granule, BYTES_PER_MARK);
    it->chunk = smaller(power_of_two_in(larger(2 * even_share - 1, file->storage.block)),
                        most / BYTES_PER_MARK * marked_bytes);
    it->granule = smaller(granule, it->chunk);
    if (it->chunk > file->buffer.capacity / BYTES_PER_MARK * marked_bytes)
        return make_buffers(it, most);
    it->step = begin_round;
    return true;
}

/* On one node, a single block for each rank is cheaper written than sent. */
static bool decide(struct collective *it)
{
    const struct file *file = it->access.file;
    const int64_t *facts = it->facts;
    if (facts[FACT_FAULT] || !facts[FACT_BLOCKS])
        return end(it);
    it->high = facts[FACT_HIGH];
    if (!facts[FACT_UNORDERED] && (facts[FACT_BLOCKS] > 1 || file->win->set.spans_nodes) &&
        access_is_fine_grained(&it->access, it->high + facts[FACT_LOW],
                               (__int128)facts[FACT_BLOCKS] * file->comm->size))
        return plan(it);
    access_move(&it->access);
    return conclude(it);
}

/* A reader that wants much of its range picks it from the node's page cache faster than from an aggregator,
 * so it counts as having one block. */
static bool compare_footprints(struct collective *it)
{
    const struct access *access = &it->access;
    const struct footprint *own = &access->footprint;
    const bool sieves = !access->memory.writes && !access->file->win->set.spans_nodes &&
                        !access->file->storage.nfs &&
                        (size_t)(own->high - own->low) / FILE_SIEVED_SPREAD <= access->end - access->start;
    it->facts[FACT_LOW] = own->blocks ? -own->low : -NOWHERE;
    it->facts[FACT_HIGH] = own->high;
    it->facts[FACT_BLOCKS] = (int64_t)(sieves ? smaller(own->blocks, 1) : own->blocks);
    it->facts[FACT_GRANULE] = own->blocks ? -(int64_t)own->granule : -NOWHERE;
    it->facts[FACT_UNORDERED] = own->blocks && !own->ascends;
    return meet(it, it->facts, FACTS, decide);
}

/* In atomic mode each rank's access must be whole, so it is its own, under the lock. */
static void start(struct collective *it, void (*finished)(struct collective *it))
{
    struct file *file = it->access.file;
    const bool alone = file->atomic || file->hints[HINT_UNBUFFERED] || file->comm->size == 1;
    it->finished = finished;
    it->step = alone ? conclude : compare_footprints;
    it->meeting = it->running = false;
    it->half = 0;
    if (alone && !it->access.fault)
        access_move(&it->access);
    give_turn(TAILQ_EMPTY(&file->collectives) ? it : NULL);
    TAILQ_INSERT_TAIL(&file->collectives, it, in_file);
}

/* True if anything happened. A step may give the progress lock up, and another thread may then come here. */
static bool advance(struct collective *it)
{
    bool happened = false;
    if (it->running || it != TAILQ_FIRST(&it->access.file->collectives))
        return false;
    it->running = true;
    while (it->step && !it->meeting && it->step(it))
        happened = true;
    it->running = false;
    return happened;
}

void collective_run(struct collective *it)
{
    for (start(it, NULL); it->step;)
        PROGRESS_AWAIT(it->meeting ? it->subject : NULL, advance(it));
}

static bool advance_launched(void)
{
    bool happened = false;
    for (struct collective *it = TAILQ_FIRST(&launched), *next; it; it = next) {
        const bool moved = advance(it);
        happened |= moved;
        next = TAILQ_NEXT(it, in_launched);
        if (!moved || it->step)
            continue;
        TAILQ_REMOVE(&launched, it, in_launched);
        if (TAILQ_EMPTY(&launched))
            progress_remove_poller(&poller);
        it->finished(it);
    }
    return happened;
}

void collective_launch(struct collective *it, void (*finished)(struct collective *it))
{
    start(it, finished);
    if (advance_launched())
        progress_wake();
}
